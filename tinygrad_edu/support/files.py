"""This writes a file so that a crash leaves the old one or the new one, never half of either."""

from __future__ import annotations

import contextlib
import os
import shutil
import uuid
from pathlib import Path

StrPath = str | os.PathLike[str]


def write_atomically(path: StrPath, content: str | bytes) -> Path:
    """Write `content` (text as UTF-8), making the folder if need be, and return the path."""
    data = content.encode() if isinstance(content, str) else content
    name = os.path.expanduser(path)
    try:
        ends_in_a_name = os.path.basename(name) != ""
        if ends_in_a_name and (os.path.isfile(name) or not os.path.exists(name)):
            _replace(Path(os.path.realpath(name)), data)
        else:  # a pipe or a device is written to as it is, and `open` refuses a folder
            with open(name, "wb") as file:
                file.write(data)
    except OSError as error:  # name the user's path, and not our draft or a link's target
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    return Path(path)


def _replace(target: Path, data: bytes) -> None:
    """Write a draft beside the target, and then rename it, which the system does in one step."""
    with contextlib.suppress(FileNotFoundError):
        os.close(os.open(target, os.O_WRONLY))  # renaming alone would ignore write protection
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # the data must be on the disk before the new name is
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
