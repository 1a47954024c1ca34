"""numba, without its runtime and with a quicker way into its cache."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache

# Without the runtime a kernel cannot make arrays, but neither does it count references to them at each call.
OPTIONS = {"nogil": True, "_nrt": False}


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's own key leaves the options out, and code that was saved with the runtime would crash."""

    def save_overload(self, signature: Any, compiled: Any) -> None:
        super().save_overload((signature, repr(OPTIONS)), compiled)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # `refresh` would import the whole compiler and SciPy, of which saved code needs nothing.
        return super().load_overload((signature, repr(OPTIONS)), context.subtarget(refresh=lambda: None))


def compiled(function: Callable[..., object]) -> Any:
    dispatcher = numba.njit(**OPTIONS)(function)
    dispatcher._cache = _Cache(function)
    return dispatcher
