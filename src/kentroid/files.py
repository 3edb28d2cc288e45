"""Writing files atomically: completely or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from kentroid.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a draft path to write to, which replaces `path` only if the block ends without an error."""
    with atomic_write_all([path]) as (draft,):
        yield draft


@contextmanager
def atomic_write_all(paths: Sequence[PathLike], remove: Iterable[PathLike] = ()) -> Iterator[list[Path]]:
    """Yield a draft for each path. At the end of the block the drafts replace all the paths, or none of them.

    The files in `remove` are deleted in the same step. A draft has its target's suffix and lies in the same folder,
    which is created if need be. A failure of the disk becomes an `InputError`.
    """
    with ExitStack() as stack:
        drafts = [stack.enter_context(_draft(path)) for path in paths]
        with _reporting_failure(", ".join(map(str, paths))):
            yield drafts
        moves: dict[Path, Path | None] = {Path(path): None for path in remove if os.path.isfile(path)}
        for path, draft in zip(paths, drafts, strict=True):
            if draft != Path(path):
                moves[Path(path).resolve()] = draft
        _replace_all(moves)


@contextmanager
def _draft(path: PathLike) -> Iterator[Path]:
    target = Path(path)
    with _reporting_failure(str(path)):
        if target.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Give the name of a file.")
        if target.exists() and not target.is_file():  # a pipe or a device, which must not be replaced
            yield target
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = _hidden_sibling(target, "draft")
        try:
            draft.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
        finally:
            draft.unlink(missing_ok=True)


def _replace_all(moves: dict[Path, Path | None]) -> None:
    """Move each draft to its target, or delete a target that has none. On failure, restore the earlier files."""
    backups = []
    with ExitStack() as rollback:
        # Windows refuses to rename an open file, so moving the earlier files aside finds a lock before any is replaced.
        # A single file needs no backup, since one rename is atomic.
        for target in filter(Path.exists, moves if len(moves) > 1 else ()):
            backups.append(_hidden_sibling(target, "earlier"))
            with _reporting_lock(target):
                target.replace(backups[-1])
            rollback.callback(backups[-1].replace, target)
        for target, draft in moves.items():
            with _reporting_lock(target):
                if draft is None:
                    target.unlink(missing_ok=True)
                else:
                    draft.replace(target)
            if len(moves) > 1:
                rollback.callback(target.unlink, missing_ok=True)
        rollback.pop_all()
    for backup in backups:
        with suppress(OSError):
            backup.unlink()


def _hidden_sibling(path: Path, purpose: str) -> Path:
    return path.with_name(f".{purpose}-{secrets.token_hex(6)}{path.suffix}")


def _reporting_failure(name: str) -> AbstractContextManager[None]:
    return _reporting(f"Cannot write {name}", "Make room, or choose another place.")


def _reporting_lock(path: Path) -> AbstractContextManager[None]:
    return _reporting(f"Cannot replace {path}", "If another program has it open, close it. Nothing was changed.")


@contextmanager
def _reporting(problem: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{problem}: {error.strerror or error}. {remedy}") from error


def write_text(path: PathLike, text: str) -> None:
    """Write `text` as UTF-8, atomically."""
    with atomic_write(path) as draft:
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
