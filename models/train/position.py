"""How far a training has come, and how it tells its caller."""

import math
from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Position:
    steps: int = 0
    batches: int = 0
    pairs: int = 0
    seconds: float = 0.0
    loss: float = math.inf  # on the held-out pairs, at the last check
    best_loss: float = math.inf
    stale_checks: int = 0


Report = Callable[[str, float, Position | None], None]  # the work in hand, and the share of it that is done
