"""A file or a pipe, as blocks of whole lines."""

import codecs
import gzip
import io
import os
import select
import time
import zlib
from collections.abc import Iterator
from functools import cached_property
from itertools import chain

from streampca_connectors.errors import ConnectorError

BLOCK = 4 << 20  # bytes: enough to hide the cost of a call, little enough to keep memory small
MAX_LINE = 16 << 20  # characters: 100,000 features at full precision take an eighth of this
MAX_DOCUMENT = 1 << 30  # bytes of a file that can only be parsed whole
FIRST_WAIT = 0.5  # seconds that a pipe has to fill its first block, which is the sample
WAIT = 0.02  # and each later one: lines are followed at once, yet a busy pipe comes in bulk

_GZIP = b"\x1f\x8b"
_UNREADABLE = {
    b"PK\x03\x04": "is a workbook or a zip archive: save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "is a workbook: save it as CSV",
    b"\x28\xb5\x2f\xfd": "is compressed with zstd: pipe it through `zstd -dc`",
    b"\xfd7zXZ": "is compressed with xz: pipe it through `xz -dc`",
    b"BZh9": "is compressed with bzip2: pipe it through `bzip2 -dc`",
}


class Source:
    """An open file, with gzip unwrapped."""

    def __init__(self, file: io.BufferedReader, name: str) -> None:
        self.name = name
        self.file = file
        status = os.fstat(file.fileno())
        self._size = status.st_size if file.seekable() else 0
        self.saved = status.st_mtime if self._size else time.time()
        self.start = file.peek(8)[:8]
        self._data = gzip.GzipFile(fileobj=file) if self.start.startswith(_GZIP) else file
        for magic, advice in _UNREADABLE.items():
            if self.start.startswith(magic):
                raise ConnectorError(f"{name} {advice}")

    @property
    def progress(self) -> float | None:
        return self.file.tell() / self._size if self._size else None

    @cached_property
    def head(self) -> bytes:
        """The first block, which shows what kind of file this is."""
        return self._read(FIRST_WAIT)

    def whole(self) -> bytes:
        """All of the data, in place of `blocks`."""
        data = bytearray(self.head)
        while more := self._read(WAIT):
            data += more
            if len(data) > MAX_DOCUMENT:
                raise ConnectorError(f"{self.name} is one document of over 1 GiB: split it")
        return bytes(data)

    def blocks(self, encoding: str) -> Iterator[str]:
        """Text whose every line ends in a line feed. A byte that is no text becomes U+FFFD."""
        characters = codecs.getincrementaldecoder(encoding)("replace")
        decoder = io.IncrementalNewlineDecoder(characters, translate=True)
        unfinished = ""
        for data in chain([self.head], iter(lambda: self._read(WAIT), b"")):
            text = unfinished + decoder.decode(data)
            end = text.rfind("\n") + 1
            if (text.find("\n") if end else len(text)) > MAX_LINE:
                raise ConnectorError(f"{self.name} has a line of over {MAX_LINE >> 20} MiB")
            unfinished = text[end:]
            if end:
                yield text[:end]
        if last := unfinished + decoder.decode(b"", final=True):
            yield last.removesuffix("\n") + "\n"

    def _read(self, wait: float) -> bytes:
        """A block, or as much of one as a pipe brings within `wait` seconds of its first byte."""
        try:
            parts = [self._data.read1(BLOCK)]
            size, deadline = len(parts[0]), time.monotonic() + wait
            while parts[-1] and size < BLOCK and self._has_more(deadline):
                parts.append(self._data.read1(BLOCK - size))
                size += len(parts[-1])
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ConnectorError(f"{self.name} is cut short or damaged: {error}") from None
        return b"".join(parts)

    def _has_more(self, deadline: float) -> bool:
        if self._size:
            return True
        left = max(deadline - time.monotonic(), 0)
        can_wait = os.name == "posix"  # on Windows, `select` takes only sockets
        return can_wait and bool(select.select([self.file], [], [], left)[0])
