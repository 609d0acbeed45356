"""Writing a file so that a reader finds either all of it or what was there before."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


def _copy_permissions(source: Path, target: Path) -> None:
    """As far as there is a ``source``, and this user and file system can."""
    with contextlib.suppress(OSError, AttributeError):  # Windows has no chown
        os.chown(target, -1, source.stat().st_gid)
        os.chown(target, source.stat().st_uid, -1)
    with contextlib.suppress(OSError):
        shutil.copymode(source, target)


@contextlib.contextmanager
def drafting(target: Path, draft: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """The new file ``draft``, which becomes ``target`` if the block ends without an error.

    It takes the permissions of the file that it replaces. A ``durable`` one reaches the disk
    first, so that it outlasts a power cut.
    """
    try:
        with draft.open("w+b") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        _copy_permissions(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file that takes the place of ``path`` if the block ends without an error."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: create the folder {target.parent} first")
    with (
        tempfile.TemporaryDirectory(prefix=".jgb-", dir=target.parent) as folder,
        drafting(target, Path(folder, "draft")) as file,
    ):
        yield file
