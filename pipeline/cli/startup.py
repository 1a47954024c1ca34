"""Set the process up for a short life of array work. A library must not do this to its host."""

import os
import sys
from importlib import import_module


class _NoPandas:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def start_libraries() -> None:
    # Arrow's allocator would hand freed pages back at once, for the system to clear again for the next part.
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "5000")
    # Idle BLAS threads spin for 2 to this power of cycles. Their default is a tenth of a second.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    # A thread that is back from an Arrow call waits this long for one that runs Python.
    sys.setswitchinterval(0.0002)
    # Arrow looks for pandas once, and finding it would cost a third of a second.
    sys.meta_path.insert(0, hiding := _NoPandas())
    import_module("pyarrow").array([])
    sys.meta_path.remove(hiding)
