"""Set the process up for a short life of array work. A library must not do this to its host."""

import os
import sys
import traceback
from importlib import import_module

# Who looks for which library. They do without it, and finding it would cost half a second.
OPTIONAL = {"pandas": __name__, "scipy.linalg": "numba.np.arraymath", "cffi": "numba.core.typing.cffi_utils"}


class _Absent:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name in OPTIONAL:
            callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe(1)))
            if OPTIONAL[name] in callers:
                raise ModuleNotFoundError(name)


def start_libraries() -> None:
    # Arrow's allocator would hand freed pages back at once, for the system to clear again for the next part.
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "5000")
    # A thread that is back from an Arrow call waits this long for one that runs Python.
    sys.setswitchinterval(0.0002)
    sys.meta_path.insert(0, _Absent())
    import_module("pyarrow").array([])  # it looks for pandas only once
