"""A file or a pipe as a stream that waits at its end for more."""

import io
import math
import os
import select
import stat
import time
from typing import Any

import msgspec

from gatekeeper.readers.lines import GZIP

POLL_SECONDS = 0.1

_REMEMBERED_BYTES = 4096
_PIPE_BYTES = 1024 * 1024
_GZIP_QUIET_SECONDS = 2

Stamp = tuple[int, int]


def stamp(status: os.stat_result) -> Stamp:
    """Differs once a file has been written to. A pipe's never does, so it is read once."""
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else (0, 0)


class Tail(io.RawIOBase):
    """One thread reads it, and another tells it when to end. It does not own its descriptor."""

    def __init__(self, descriptor: int) -> None:
        self.is_pipe = not stat.S_ISREG(os.fstat(descriptor).st_mode)
        self.heard = False  # its reader has said something, so is not waiting for the end
        self.caught_up = False  # it has reached the end at least once
        self.waiting = False  # its reader has used all that there is
        self.patience_seconds = math.inf  # it ends once it has been quiet this long
        self.truncated = False
        self.stopped = False  # it ended because it was told to, with all that there was
        self.stamp: Stamp = (0, 0)  # from just before the last read
        self._descriptor = descriptor
        self._position, self._last, self._ended = 0, b"", False
        self._stop_at: int | None = None
        self._quiet_since = time.monotonic()
        self._tried_as_document = 0
        self._may_have_hole = False

    def stop(self) -> None:
        """End after what has been written by now, however fast more comes."""
        size = os.fstat(self._descriptor).st_size
        self._stop_at = self._position + _PIPE_BYTES if self.is_pipe else size

    def rewind(self) -> None:
        self._position, self._last, self._tried_as_document = 0, b"", 0
        self._ended = self.truncated = self.heard = False
        self._may_have_hole = True

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._ended:
            stop_at = self._stop_at  # before the read, or a last line could slip between them
            size = len(buffer) if stop_at is None else min(len(buffer), stop_at - self._position)
            data = self._from_pipe(size) if self.is_pipe else self._from_file(max(size, 0))
            if data:
                self.waiting, self._quiet_since = False, time.monotonic()
                self._position += len(data)
                if self._may_have_hole:  # a writer that does not append leaves zeros behind
                    data = data.lstrip(b"\0")
                    self._may_have_hole = not data
                if data:
                    buffer[: len(data)] = data
                    return len(data)
            elif stop_at is not None or self._is_over():
                self._ended, self.stopped = True, stop_at is not None
            elif not self._ended:
                self.waiting = self.caught_up = True
                if not self.is_pipe:
                    time.sleep(POLL_SECONDS)
        return 0

    def _from_pipe(self, size: int) -> bytes:
        if size <= 0 or not select.select([self._descriptor], [], [], POLL_SECONDS)[0]:
            return b""
        data = os.read(self._descriptor, size)
        self._ended = not data
        return data

    def _from_file(self, size: int) -> bytes:
        self.stamp = stamp(os.fstat(self._descriptor))
        # The last bytes are read again: a file that was emptied may be as long as before by now.
        known = len(self._last)
        data = os.pread(self._descriptor, known + size, self._position - known)
        if not data.startswith(self._last):
            self.truncated = self._ended = True
            return b""
        if len(data) == known + size:
            # Stop between lines, or a truncation would leave half of one with the reader.
            data = data[: data.rfind(b"\n", known) + 1 or None]
        self._last = data[-_REMEMBERED_BYTES:]
        return data[known:]

    def _is_over(self) -> bool:
        """A reader of whole documents says nothing until the end, so it must be given one."""
        if self.is_pipe:
            return False
        quiet_seconds = time.monotonic() - self._quiet_since
        if quiet_seconds > self.patience_seconds:
            return True
        if quiet_seconds > _GZIP_QUIET_SECONDS and os.pread(self._descriptor, 2, 0) == GZIP:
            return True
        if self.heard or self._position == self._tried_as_document:
            return False
        self._tried_as_document = self._position
        try:
            msgspec.json.decode(os.pread(self._descriptor, self._position, 0), type=msgspec.Raw)
        except (msgspec.DecodeError, RecursionError):
            return False
        return True
