"""A network's weights as arrays: in floats, or with its matrices rounded to 8-bit integers."""

import numpy as np

Weights = dict[str, np.ndarray]

SCALE = ".scale"  # ends the name of the scales of a rounded matrix, one for each row
STEPS = 63  # 7 bits: without VNNI, processors add two products in 16 bits, which 8 would overflow
MIN_ROUNDED = 64  # a matrix with fewer rows or columns stays as it is


def is_rounded(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 and min(shape) >= MIN_ROUNDED


def rounded(weights: Weights, *, tuned: bool = False) -> Weights:
    """Large matrices in 8-bit integers with their scales, and the rest in float32.

    Weights that were `tuned` from rounded ones mostly lie nearest to where they began. So they go up or down
    by a seeded chance, which keeps their small changes on average.
    """
    result: Weights = {}
    random = np.random.default_rng(0)
    for name, value in sorted(weights.items()):
        value = value.astype(np.float32)
        if is_rounded(value.shape):
            scales = np.maximum(np.abs(value).max(1), 1e-12) / STEPS
            steps = value / scales[:, None] + (random.random(value.shape, np.float32) if tuned else 0.5)
            result |= {name: np.floor(steps).clip(-STEPS, STEPS).astype(np.int8), name + SCALE: scales}
        else:
            result[name] = value
    return result


def floats(weights: Weights) -> Weights:
    """All in float32, whether or not they were rounded."""
    result = {name: value.astype(np.float32) for name, value in weights.items() if not name.endswith(SCALE)}
    for name, value in result.items():
        if name + SCALE in weights:
            value *= weights[name + SCALE][:, None]
    return result


def split(weights: Weights, most_bytes: int) -> list[Weights]:
    """The weights in their order, in groups of at most this size."""
    groups: list[Weights] = [{}]
    for name, value in weights.items():
        if groups[-1] and sum(one.nbytes for one in groups[-1].values()) + value.nbytes > most_bytes:
            groups.append({})
        groups[-1][name] = value
    return groups
