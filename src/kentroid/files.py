"""Writing files whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kentroid.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def whole(path: PathLike) -> Iterator[Path]:
    """Yield a draft path to write to, which takes the place of `path` only if the block ends well.

    The draft has the same suffix and lies in the same folder, which is made if need be. Nest several, and none
    takes its place until all are written. A failure of the disk becomes an `InputError`.
    """
    target = Path(path)
    try:
        if target.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Give the name of a file.")
        if target.exists() and not target.is_file():  # a pipe or a device, which must not be replaced
            yield target
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".draft-{secrets.token_hex(6)}{target.suffix}")
        try:
            draft.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"Cannot write {path}: {reason}. Make room, or choose another place.") from error


def write_text(path: PathLike, text: str) -> None:
    """Write `text` as UTF-8, whole or not at all."""
    with whole(path) as draft:
        draft.write_bytes(text.encode(errors="replace"))


def refuse_inputs(outputs: Iterable[PathLike], inputs: Sequence[PathLike]) -> None:
    """Raise if writing one of `outputs` would replace one of `inputs`, under whatever name."""
    for output in filter(os.path.isfile, outputs):
        if any(os.path.isfile(path) and os.path.samefile(path, output) for path in inputs):
            raise InputError(f"{output} is an input, and inputs are never written over. Choose another place.")


def refuse_earlier(outputs: Iterable[PathLike], force: bool) -> None:
    """Raise, before any long work, if one of `outputs` is there already or has nowhere to go."""
    for output in outputs:
        if os.path.isfile(output) and not force:
            raise InputError(f"{output} already exists. Add --force to replace it, or choose another place with -o.")
        folder = next(filter(os.path.exists, Path(output).absolute().parents))
        if not (os.path.exists(output) or (folder.is_dir() and os.access(folder, os.W_OK))):
            raise InputError(f"Cannot write {output}: {folder} is no folder that you may write in. Choose another -o.")
