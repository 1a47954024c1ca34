"""Print systems' figures, with their intervals and their differences from the first system's."""

from caifeng.models.metrics.bootstrap import Estimate
from caifeng.models.metrics.evaluator import LABELS, differences
from caifeng.pipeline.cli import terminal
from caifeng.pipeline.dialogue.evaluation import Measurements, Scores


def print_measurements(measured: Measurements) -> None:
    terminal.say(f"{measured.pairs:,} pairs, {measured.standard_pairs:,} of the standard length")
    for name in measured.scores:
        print_system(name, measured.scores)
        if both := measured.likelihoods.get(name):
            rows = [(way, f"{one.perplexity:.1f}", f"{one.recall:.3f}") for way, one in both.items()]
            terminal.say("")
            terminal.print_table(["direction", "perplexity", "R@1/10"], rows)
    for name in measured.recalls:
        print_system(name, measured.recalls)
    terminal.say("")
    if check := measured.discriminator:
        terminal.say(
            f"Adver's discriminator has a held-out accuracy of {check.accuracy:.3f}: "
            f"it accepts {check.real:.3f} of real pairs and {check.mismatched:.3f} of mismatched ones."
        )
    terminal.say(f"signature: {measured.signature}")


def print_system(name: str, scores: Scores) -> None:
    first, own = next(iter(scores)), scores[name]
    headers = ["figure", "value (95% interval)"]
    rows = [[LABELS.get(key, key), _cell(estimate)] for key, estimate in own.items()]
    if name != first and (gaps := differences(own, scores[first])):
        headers.append(f"less {terminal.plain(first)}")
        for row, key in zip(rows, own, strict=True):
            row.append(_cell(gaps[key], "+") if key in gaps else "")
    terminal.say("")
    terminal.say(name)
    terminal.print_table(headers, rows)


def _cell(estimate: Estimate, sign: str = "") -> str:
    value, low, high = (f"{number:{sign}.3f}" for number in (estimate.value, *estimate.interval))
    return f"{value} ({low} to {high})"
