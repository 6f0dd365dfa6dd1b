"""Follows files as they appear, grow and rotate.

A file is known by its inode, so one that is renamed is read on. Any doubt is settled by reading
a file again from its start, which is safe: an event that is read twice counts once.
"""

import io
import math
import os
import re
import stat
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from gatekeeper.audit import inputs
from gatekeeper.audit.audit import Audit
from gatekeeper.audit.tail import POLL_SECONDS, Stamp, Tail, stamp
from gatekeeper.monitor.event import Entry, Problem

MOST_OPEN = 200

_CROWDED_PATIENCE_SECONDS = 1
_ORPHAN_PATIENCE_SECONDS = 300  # a writer may go on with a file that was moved or deleted
_LONGEST_UNJUDGED_SECONDS = 2

Inode = tuple[int, int]


@dataclass
class _Reading:
    descriptor: int
    tail: Tail
    done: Future[None]


class Follower:
    def __init__(self, names: Sequence[str], audit: Audit) -> None:
        self.stopping = False
        self._names, self._audit = names, audit
        self._lock = threading.Lock()  # over the audit
        self._pool = ThreadPoolExecutor(MOST_OPEN)
        self._open: dict[Inode, _Reading] = {}
        self._settled: dict[Inode, Stamp] = {}  # files that need no reading unless they change
        self._noted: set[object] = set()
        for name in self._rotated():
            if status := self._status(name):
                self._settled[_inode(status)] = stamp(status)
        for name in self._named():
            if status := self._status(name):
                self._settled.pop(_inode(status), None)

    def run(self, judge: Callable[[], None]) -> None:
        """Until `stopping`, or until every input was a pipe and has ended."""
        only_pipes = all(map(_is_pipe, self._names))
        judged_at = math.inf  # a backlog that is half read would give findings to withdraw
        try:
            self._scan()
            while not self.stopping and (self._open or not only_pipes):
                time.sleep(POLL_SECONDS)
                tails = [reading.tail for reading in self._open.values()]
                if judged_at == math.inf and all(t.caught_up or t.is_pipe for t in tails):
                    judged_at = time.monotonic()
                late = time.monotonic() - judged_at > _LONGEST_UNJUDGED_SECONDS
                if late or all(tail.waiting for tail in tails):
                    with self._lock:
                        judge()
                    judged_at = time.monotonic()
                self._scan()
            self._finish()
        finally:
            self._end_all()
            self._pool.shutdown()
        judge()

    def _scan(self) -> None:
        for inode in [inode for inode, reading in self._open.items() if reading.done.done()]:
            self._close(inode)
        present, crowded = set(), False
        for name, inode, due in self._files():
            present.add(inode)
            if due and len(self._open) == MOST_OPEN:
                crowded = True
            elif due:
                self._start(name)
        for inode, reading in self._open.items():
            usual = math.inf if inode in present else _ORPHAN_PATIENCE_SECONDS
            reading.tail.patience_seconds = _CROWDED_PATIENCE_SECONDS if crowded else usual

    def _finish(self) -> None:
        """Read all that has been written by now, whether or not its file is open."""
        tails = {inode: reading.tail for inode, reading in self._open.items()}
        self._end_all()
        for name, inode, due in self._files():
            if due and not (inode in tails and tails[inode].stopped):
                self._start(name)
                self._end_all()

    def _files(self) -> Iterator[tuple[str, Inode, bool]]:
        """Each with whether it holds something that is not being read."""
        for name in (*self._named(), *self._rotated()):
            if status := self._status(name):
                inode = _inode(status)
                changed = self._settled.get(inode) != stamp(status)
                yield name, inode, changed and inode not in self._open

    def _named(self) -> Iterator[str]:
        for found in inputs.find(self._names):
            if isinstance(found, str):
                yield found
            else:
                self._note(found)

    def _rotated(self) -> Iterator[str]:
        """Where a rotation may have put lines before they were read: app.log.1, app-DATE.log."""
        for path in map(Path, self._names):
            if str(path) == inputs.STDIN or os.path.isdir(path) or not os.path.isdir(path.parent):
                continue
            stem, suffix = re.escape(path.stem), re.escape(path.suffix)
            number, date = r"[.-]\d[\d._T-]*", r"[.-]\d{4}-?\d\d[\d._T-]*"
            copy = re.compile(rf"{stem}({suffix}{number}|(\.\d+|{date}){suffix})(\.gz)?")
            try:
                names = sorted(filter(copy.fullmatch, os.listdir(path.parent)))
            except OSError:
                continue
            yield from (str(path.parent / name) for name in names)

    def _status(self, name: str) -> os.stat_result | None:
        try:
            return os.fstat(0) if name == inputs.STDIN else os.stat(name)
        except FileNotFoundError:  # not yet, or in the middle of a rotation
            return None
        except OSError as error:
            self._note(inputs.unreadable(name, error))
            return None

    def _start(self, name: str) -> None:
        try:
            stdin = name == inputs.STDIN
            descriptor = os.dup(0) if stdin else os.open(name, os.O_RDONLY | os.O_NONBLOCK)
        except FileNotFoundError:
            return
        except OSError as error:
            self._note(inputs.unreadable(name, error))
            return
        if (inode := _inode(os.fstat(descriptor))) in self._open:  # the name has moved meanwhile
            os.close(descriptor)
            return
        tail = Tail(descriptor)
        if stdin and not tail.is_pipe:  # `< FILE` ends, as a pipe would
            tail.stop()
        self._open[inode] = _Reading(descriptor, tail, self._pool.submit(self._read, tail, name))

    def _read(self, tail: Tail, name: str) -> None:
        stream = io.BufferedReader(tail)
        while True:
            for item in self._audit.items(stream, name):
                tail.heard |= isinstance(item, Entry | Problem)
                with self._lock:
                    self._audit.take(item)
            while stream.read1():  # a reader that gave up must not be started again and again
                pass
            if not tail.truncated:
                return
            tail.rewind()

    def _close(self, inode: Inode) -> None:
        reading = self._open.pop(inode)
        try:
            reading.done.result()
            self._settled[inode] = reading.tail.stamp
        finally:
            os.close(reading.descriptor)

    def _end_all(self) -> None:
        for reading in self._open.values():
            reading.tail.stop()
        for inode in list(self._open):
            self._close(inode)

    def _note(self, item: inputs.Skipped | Problem) -> None:
        if item not in self._noted:
            self._noted.add(item)
            with self._lock:
                self._audit.take(item)


def _is_pipe(name: str) -> bool:
    return name == inputs.STDIN or (os.path.exists(name) and stat.S_ISFIFO(os.stat(name).st_mode))


def _inode(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino
