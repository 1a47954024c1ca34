"""How long work tells its caller what it is doing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    """Says nothing. The command line passes a subclass that draws bars."""

    def note(self, message: str) -> None:
        pass

    @contextmanager
    def task(self, name: str, total: float | None) -> Iterator[Callable[[float], None]]:
        """Yields a function to call, from any thread, with each amount of work done."""
        yield lambda amount: None
