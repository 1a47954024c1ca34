"""What `run --sample` prints."""

from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.funnel import funnel_json, show_funnel
from caifeng.pipeline.preview import Preview, Yield

SHOWN = 12


def print_preview_json(found: Preview) -> None:
    yields = {"sentences": found.expected_sentences, "pairs": found.expected_pairs}
    terminal.print_json(
        {
            "total": found.total,
            "sampled": found.sampled,
            "funnel": funnel_json(found.funnel),
            "expected": {name: one and one._asdict() for name, one in yields.items()}
            | {"seconds": found.expected_seconds},
            "sentences": found.sentences.select(["id", "source", "text"]).to_pylist(),
            "pairs": found.pairs.select(["id", "source", "context", "response", "score"]).to_pylist(),
        }
    )


def show_preview(found: Preview, *, of_files: bool) -> None:
    terminal.say(f"A sample of {found.sampled:,} of {found.total:,} rows:")
    show_funnel(found.funnel)
    terminal.say("")
    if pairs := found.pairs[:SHOWN].to_pylist():
        terminal.say(f"{len(pairs)} of its {len(found.pairs):,} pairs, at random:")
        lines = [[pair["context"], pair["response"], f"{pair['score']:.2f}"] for pair in pairs]
        terminal.print_table(["generated context", "response", "score"], lines)
    elif sentences := found.sentences[:SHOWN].to_pylist():
        terminal.say(f"{len(sentences)} of its {len(found.sentences):,} sentences, at random:")
        terminal.print_table(["text", "source"], [[row["text"], row["source"]] for row in sentences])
    terminal.say("")
    kept = f"{_count(found.expected_sentences)} sentences"
    if found.expected_pairs:
        kept += f" and {_count(found.expected_pairs)} pairs"
    terminal.say(f"A full run would keep {kept}, before any mix or max_rows.")
    if found.sampled < found.total:
        terminal.say("A sample meets few duplicates, so expect less if the rows repeat.")
    if found.expected_seconds is None:
        terminal.say("No context had to be written, so the time is not known.")
    else:
        terminal.say(
            f"From the start, its stages would take about {_duration(found.expected_seconds)} here, "
            "not counting import, crawling or export."
        )
    terminal.say(
        "Nothing was imported or exported. To do that, repeat the command without --sample."
        if of_files
        else "Nothing was crawled or exported."
    )


def _count(expected: Yield) -> str:
    """Rounded to the second digit of the margin."""
    digits = min(0, 2 - len(str(expected.margin)))
    rows, margin = (round(number, digits) for number in expected)
    return f"{rows:,} ± {margin:,}" if margin else f"{rows:,}"


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} seconds" if seconds >= 2 else "a second"
