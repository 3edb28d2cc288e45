"""An input file as bytes or text that can be read many times, even from a pipe."""

import codecs
import io
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from kentroid.decisions import Decision, OptionError, Remedy
from kentroid.errors import InputError

# A smaller file is copied into memory, so that a result does not depend on its staying on disk.
SNAPSHOT_BYTES = 16_000_000
_MAX_LINE = 20_000_000
# Unicode and the code pages of Windows, but for the Central European and the Baltic one. A table has too few words to
# tell those from the much commoner cp1252: given them, chardet reads £ as Ł and Søren as Sřren.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-32"),
    *("cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp874", "cp932", "cp949", "gb18030", "big5hkscs"),
)


class InputFile:
    """A path, or "-" for standard input. It is an error for the file to change between two reads."""

    def __init__(self, path: Path, snapshot: bool = True) -> None:
        piped = str(path) == "-"
        self.name = "standard input" if piped else path.name
        self.suffix = path.suffix.lower()
        self.content: bytes | None = None
        with _reporting_failure(str(path)):
            if piped or not path.is_file():
                with nullcontext(sys.stdin.buffer) if piped else path.open("rb") as pipe:
                    path = self._spool(pipe)
            self.path = path.absolute()
            self._stamp = self._current_stamp()
            with self.path.open("rb") as file:
                self.first_bytes = file.read(512)
            if snapshot and self.path.stat().st_size <= SNAPSHOT_BYTES:
                with self.open() as file:
                    self.content = file.read()

    def _spool(self, pipe: BinaryIO) -> Path:
        folder = tempfile.mkdtemp(prefix="kentroid-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        with Path(folder, "input").open("wb") as file:
            shutil.copyfileobj(pipe, file)
        return Path(folder, "input")

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        if self.content is not None:
            yield io.BytesIO(self.content)
            return
        self.check_unchanged()
        with _reporting_failure(self.name), self.path.open("rb") as file:
            yield file
        self.check_unchanged()

    def check_unchanged(self) -> None:
        if self.content is None and self._current_stamp() != self._stamp:
            raise InputError(f"{self.name} changed while it was being read. Run again once it is complete.")

    def _current_stamp(self) -> tuple[int, int, int] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns, status.st_ino


class TextFile:
    """An input file decoded as text."""

    def __init__(self, file: InputFile, encoding: str | None) -> None:
        self.name = file.name
        self._file = file
        self._is_valid_utf8 = False  # known after one whole pass
        self.may_have_quotes = True  # likewise
        self.encoding = codecs.lookup(encoding or self._detect_encoding()).name
        self.decisions = []
        if encoding is None and not self.encoding.startswith("utf"):
            remedy = Remedy("choose another encoding", "encoding")
            self.decisions.append(Decision("encoding", f"{self.name} was read as {self.encoding} text.", remedy))

    def _detect_encoding(self) -> str:
        # Encodings agree on ASCII, so the evidence starts at the first block that has other bytes.
        has_quotes = False
        with self._file.open() as file:
            for sample in iter(lambda: file.read(1 << 16) + file.readline(1 << 16), b""):
                if not sample.isascii():
                    break
                has_quotes = has_quotes or b'"' in sample
            else:
                self._is_valid_utf8 = True
                self.may_have_quotes = has_quotes
                return "utf-8"
        import chardet

        encoding = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
        if encoding is None:
            raise self._not_text()
        return encoding

    def _not_text(self) -> InputError:
        problem = f"{self.name} is not text, nor an XLSX, Parquet or .npy file."
        return OptionError(problem, Remedy("read it as text all the same", "encoding"))

    def blocks(self, size: int) -> Iterator[bytes]:
        """The text as valid UTF-8, in blocks of about `size` bytes of whole lines."""
        rest = b""
        for number, data in enumerate(self._utf8(size)):
            if number == 0:
                data = data.removeprefix(codecs.BOM_UTF8)
                if 10 * data.count(b"\0", 0, 1000) > min(len(data), 1000):
                    raise self._not_text()
            # A carriage return at the very end may be half of a CRLF.
            end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
            if end:
                yield rest + memoryview(data)[:end]
                rest = b""
            rest += data[end:]
            if len(rest) > _MAX_LINE:
                raise InputError(f"{self.name} has a line of over {_MAX_LINE:,} bytes, the limit. Is it a table?")
        if rest:
            yield rest

    def _utf8(self, size: int) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(self.encoding)()
        is_utf8 = self.encoding.startswith("utf-8")
        try:
            with self._file.open() as file:
                while data := file.read(size):
                    self._file.check_unchanged()
                    text = "" if self._is_valid_utf8 else decoder.decode(data)
                    yield data if is_utf8 else text.encode()
                decoder.decode(b"", final=True)
            self._is_valid_utf8 = is_utf8
        except UnicodeError:
            problem = f"{self.name} is not {self.encoding} text."
            raise OptionError(problem, Remedy("name its encoding", "encoding")) from None


@contextmanager
def _reporting_failure(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None
