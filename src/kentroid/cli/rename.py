"""`kentroid rename`: the user's own names for the segments, in every file of a fit."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from kentroid.cli import flags
from kentroid.cli.terminal import print_json
from kentroid.errors import InputError
from kentroid.text import grid, joined, quoted


def rename(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder that fit wrote.")],
    pairs: Annotated[
        list[str], Argument(metavar="NUMBER=NAME...", help='A segment and its new name, such as 0="Big spenders".')
    ],
    as_json: flags.Json = False,
) -> None:
    """Give segments your own names, in every file of a fit."""
    from kentroid.segments.renaming import rename_folder

    new = {}
    for pair in pairs:
        segment, equals, name = pair.partition("=")
        if not equals:
            raise InputError(f'Give each name as 0="Big spenders", in quotes if it has spaces; not {quoted(pair)}.')
        if segment.strip() in new:
            raise InputError(f"Segment {quoted(segment)} is given two names. Give it one.")
        new[segment.strip()] = name
    names, paths = rename_folder(folder, new)
    files = list(map(str, paths))
    if as_json:
        print_json({"names": names, "files": files})
    else:
        rows = [[str(cluster), name] for cluster, name in enumerate(names)]
        print("\n".join([*grid(rows, left=(1,)), "", f"Rewrote {joined(files)}."]))
