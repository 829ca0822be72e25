"""Atomic writes of a teacher's files, with their permissions."""

import os
import secrets
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from ppc_widgets.errors import ModelError


@dataclass(frozen=True)
class OutputFile:
    """The content for `path`. A new file that `is_private` is readable by its owner only."""

    path: Path
    content: bytes
    is_private: bool = False


@contextmanager
def _report_os_error(path: Path) -> Iterator[None]:
    """Convert an OSError to a ModelError that names `path`."""
    try:
        yield
    except OSError as error:
        raise ModelError(f"Cannot write {str(path)!r}: {error.strerror}.") from error


@contextmanager
def lock_file(path: Path) -> Iterator[None]:
    """Serialize read-modify-write cycles on `path` across threads and processes."""
    target = path.resolve()
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    with _report_os_error(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def read_existing(path: Path) -> bytes:
    """Return the content that a write to `path` would replace, which is empty if there is no file."""
    if not path.exists():
        return b""
    if not path.is_file():
        raise ModelError(f"Cannot write {str(path)!r}: it is not a regular file.")
    with _report_os_error(path):
        return path.read_bytes()


def write_files(files: Iterable[OutputFile]) -> None:
    """Write every file to a temporary sibling, then rename them in order.

    No target changes until all content is on disk. Missing directories are created, symbolic links are followed, and
    an existing file keeps its mode and group.
    """
    temporary_paths: dict[Path, Path] = {}
    normalized_paths: set[str] = set()
    try:
        for file in files:
            target = file.path.resolve()
            normalized_path = str(target).casefold()  # many file systems ignore case
            if normalized_path in normalized_paths:
                raise ModelError(
                    f"Two output files have the path {str(target)!r}.", "Give each its own path."
                )
            normalized_paths.add(normalized_path)
            temporary_paths[target] = target.with_name(f".{secrets.token_hex(8)}.tmp")
            with _report_os_error(file.path):
                _write_temporary(file, target, temporary_paths[target])
        for target, temporary_path in temporary_paths.items():
            with _report_os_error(target):
                temporary_path.replace(target)
    finally:
        for temporary_path in filter(Path.exists, temporary_paths.values()):
            temporary_path.unlink()


def _write_temporary(file: OutputFile, target: Path, temporary_path: Path) -> None:
    """Write `file` to `temporary_path`, with the mode and group of `target` if that exists."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        previous_stat = target.stat()
    except FileNotFoundError:
        previous_stat = None
    if previous_stat and not os.access(target, os.W_OK):  # a rename would ignore the file's mode
        raise ModelError(f"Cannot write {str(file.path)!r}: it is read-only.")
    temporary_path.touch(0o600 if previous_stat or file.is_private else 0o666, exist_ok=False)
    with temporary_path.open("wb") as stream:
        stream.write(file.content)
        stream.flush()
        os.fsync(stream.fileno())
    if previous_stat:
        if temporary_path.stat().st_gid != previous_stat.st_gid:
            os.chown(temporary_path, -1, previous_stat.st_gid)
        temporary_path.chmod(stat.S_IMODE(previous_stat.st_mode))
