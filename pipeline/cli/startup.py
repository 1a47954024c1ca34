"""Start Arrow and numba without the optional libraries that they look for."""

import sys
from importlib import import_module

# Arrow imports pandas for its first array, and numba scipy.linalg for its first kernel, if they can.
# No command needs either of them to, and it costs half a second.
OPTIONAL = {"pandas", "scipy.linalg"}


class _Absent:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name in OPTIONAL:
            raise ModuleNotFoundError(name)


def start_libraries(*, kernels: bool) -> None:
    sys.meta_path.insert(0, finder := _Absent())
    import_module("pyarrow").array([])
    if kernels:
        import_module("numba.np.arraymath")
    sys.meta_path.remove(finder)
