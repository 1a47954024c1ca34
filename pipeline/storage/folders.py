"""Replace a whole folder in one step."""

import ctypes
import os
import shutil
import sys
from pathlib import Path

AT_FDCWD, RENAME_EXCHANGE = -100, 2
PARKED = ".caifeng-old"


def replace_folder(new: Path, target: Path) -> None:
    """Put `new` at `target`. A reader finds the old folder or the new one, never a mix."""
    if not target.exists():
        new.rename(target)
        return
    if not _exchange(new, target):
        # Elsewhere there is a moment with no folder, which `restore_folders` mends after a kill.
        old = target.rename(target.with_name(f".{target.name}{PARKED}"))
        new.rename(target)
        old.rename(new)
    shutil.rmtree(new)


def restore_folders(*parents: Path) -> None:
    for old in (path for parent in parents for path in parent.glob(f".*{PARKED}")):
        target = old.with_name(old.name[1:].removesuffix(PARKED))
        if target.exists():
            shutil.rmtree(old)
        else:
            old.rename(target)


def _exchange(first: Path, second: Path) -> bool:
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    paths = AT_FDCWD, os.fsencode(first), AT_FDCWD, os.fsencode(second)
    return renameat2 is not None and renameat2(*paths, RENAME_EXCHANGE) == 0
