"""Giving segments the user's own names: in a result, a model, or every file of a results folder."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import msgspec

from kentroid.errors import InputError
from kentroid.files import PathLike, atomic_write_all
from kentroid.segments.model_file import read_model
from kentroid.text import listed, quoted

NewNames = Mapping[Any, str] | Sequence[str]
_LONGEST_NAME = 200


def renamed(names: Sequence[str], new: NewNames) -> tuple[str, ...]:
    """`new` maps segments, by number or by present name, to their new names; or it lists a name for each."""
    if not isinstance(new, Mapping):
        if isinstance(new, str) or not hasattr(new, "__len__") or len(new) != len(names):
            raise InputError(f"Give the new names as {{0: 'Big spenders'}}, or as a list of all {len(names):,}.")
        new = dict(enumerate(new))
    result = list(names)
    for segment, name in new.items():
        result[_segment_number(names, segment)] = _checked(name)
    name, uses = Counter(result).most_common(1)[0]
    if uses > 1:
        raise InputError(f"Two segments would be named {quoted(name)}. Give each a name of its own.")
    return tuple(result)


def _segment_number(names: Sequence[str], segment: Any) -> int:
    is_number = isinstance(segment, Integral) or (isinstance(segment, str) and re.fullmatch("[0-9]{1,9}", segment))
    if is_number and 0 <= int(segment) < len(names):
        return int(segment)
    if segment in names:
        return names.index(segment)
    raise InputError(f"There is no segment {quoted(segment)}. They are numbered from 0 to {len(names) - 1}.")


def _checked(name: Any) -> str:
    line = " ".join(name.split()) if isinstance(name, str) else ""
    if not 0 < len(line) <= _LONGEST_NAME or re.search("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", line):
        raise InputError(f"A segment's name must be text of 1 to {_LONGEST_NAME} letters, and not {name!r:.80}.")
    return line


def rename_folder(folder: PathLike, new: NewNames) -> tuple[tuple[str, ...], list[Path]]:
    """Rewrite the files of a fit with new names, all of them or none. Returns the names and the files."""
    from kentroid.io import rewrite_column
    from kentroid.segments.workbook import rename_workbook
    from kentroid.views.report import rename_in_report

    model_path, report, workbook = (Path(folder, name) for name in ("model.json", "report.html", "segments.xlsx"))
    if not model_path.is_file():
        raise InputError(f"{folder} holds no model.json. Give the folder that `kentroid fit` wrote.")
    model = read_model(model_path)
    names = renamed(model.segment_names, new)
    tables = sorted(path for path in Path(folder).glob("clustered.*") if path.stem == "clustered")
    if len(tables) > 1:
        raise InputError(
            f"{folder} holds {listed(path.name for path in tables)}, and only one can be of the same fit as "
            "model.json. Move the others elsewhere."
        )
    paths = [*tables, model_path, *filter(Path.is_file, [report, workbook])]
    with atomic_write_all(paths) as drafts:
        for path, draft in zip(paths, drafts, strict=True):
            if path == model_path:
                draft.write_bytes(msgspec.structs.replace(model, names=names).to_json())
            elif path == report:
                draft.write_bytes(rename_in_report(path.read_bytes(), names))
            elif path == workbook:
                rename_workbook(path, draft, model.segment_names, names)
            else:
                rewrite_column(path, draft, *_name_and_number_columns(path), names)
    return names, paths


def _name_and_number_columns(path: Path) -> tuple[str, str]:
    """The added `segment` and `cluster`. They are `segment_2` and so on where the input had such columns itself."""
    from kentroid.io import ReadOptions, Table

    columns = Table(path, ReadOptions(header=1, keep_totals=True)).columns
    added = {re.sub(r"_\d+$", "", name): name for name in columns}  # the last of each
    if not {"cluster", "segment", "confidence"} <= added.keys():
        raise InputError(f"{path} lacks the columns cluster, segment and confidence. Run `kentroid fit` again.")
    return added["segment"], added["cluster"]
