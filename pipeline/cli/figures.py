"""Print systems' figures, with their intervals and their differences from the first system's."""

from collections.abc import Mapping
from typing import Any

from caifeng.models.metrics.bootstrap import Figure
from caifeng.models.metrics.evaluator import LABELS, differences
from caifeng.pipeline.cli import terminal

Scores = Mapping[str, dict[str, Figure]]  # by system


def as_json(scores: Scores) -> list[dict[str, Any]]:
    first = next(iter(scores.values()))
    return [
        {"name": name, **_plain(own)} | ({"difference": _plain(differences(own, first))} if at else {})
        for at, (name, own) in enumerate(scores.items())
    ]


def print_system(name: str, scores: Scores) -> None:
    first, own = next(iter(scores)), scores[name]
    gaps = {} if name == first else differences(own, scores[first])
    rows = [
        [LABELS.get(key, key), _cell(figure), _cell(gaps[key], "+") if key in gaps else ""]
        for key, figure in own.items()
    ]
    headers = ["figure", "value (95% interval)", *[f"less {terminal.plain(first)}"] * bool(gaps)]
    terminal.say("")
    terminal.say(name)
    terminal.print_table(headers, [row[: len(headers)] for row in rows])


def _plain(figures: dict[str, Figure]) -> dict[str, dict[str, float]]:
    return {name: figure.as_dict() for name, figure in figures.items()}


def _cell(figure: Figure, sign: str = "") -> str:
    value, low, high = (f"{number:{sign}.3f}" for number in (figure.value, *figure.interval))
    return f"{value} ({low} to {high})"
