"""Lay out the findings, section by section."""

from importlib.resources import files

from markupsafe import Markup

from caifeng import __version__
from caifeng.pipeline.report.findings import Findings, Source
from caifeng.pipeline.report.markup import (
    NOTHING,
    bar,
    histogram,
    html,
    joined,
    lines,
    percent,
    quoted,
    table,
)
from caifeng.pipeline.report.rejections import Reason
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.stages import STAGES
from caifeng.pipeline.stages.funnel import IMPORT, Funnel

SHOWN_SOURCES, LISTED_SOURCES = 12, 1_000
SHOWN_RUNS, PLOTTED_RUNS = 8, 400
DETAILS = {"likes": "likes: ", "length": "length: ", "dedup": "twin: ", "backtranslate": "best context: "}


def render(found: Findings, funnel: Funnel, settings: Settings) -> str:
    sections = {
        "Funnel": _funnel(found, funnel),
        "Sources": _sources(found, funnel),
        "Reasons": _reasons(found, funnel),
        "Distributions": _distributions(found, settings),
        "Duplicates": _duplicates(found),
        "Phrases": _phrases(found),
        "Diversity": _diversity(found),
        "Pairs": _pairs(found),
        "Growth": _growth(found),
    }
    data = files("caifeng.pipeline.report") / "data"
    return Markup((data / "page.html").read_text("utf-8")).format(
        style=Markup((data / "style.css").read_text("utf-8")),
        project=found.project,
        version=__version__,
        figures=_figures(found, funnel),
        notices=_notices(found),
        links=joined(html('<a href="#{}">{}</a>', name.lower(), name) for name in sections),
        sections=joined(
            html('<section id="{}"><h2>{}</h2>{}</section>\n', name.lower(), name, body)
            for name, body in sections.items()
        ),
    )


def _lead(text: str) -> Markup:
    return html('<p class="lead">{}</p>', text)


def _figures(found: Findings, funnel: Funnel) -> Markup:
    dropped = sum(tally.rejected for stage, tally in funnel.items() if stage != "backtranslate")
    figures = {"rows read": funnel[IMPORT].read, "dropped": dropped, "sentences": found.sentences}
    return joined(
        html("<div><strong>{:,}</strong>{}</div>", size, name)
        for name, size in (figures | {"pairs": found.pairs}).items()
    )


def _notices(found: Findings) -> Markup:
    notices = []
    if found.unfinished:
        names = ", ".join(found.unfinished)
        notices.append(
            f"Not finished: {names}. The page counts only what is done; caifeng run does the rest."
        )
    if not found.exported:
        notices.append("The export is missing, or does not hold the rows that this page describes.")
    return joined(html('<p class="notice">{}</p>', notice) for notice in notices)


def _funnel(found: Findings, funnel: Funnel) -> Markup:
    widest, rows = max(tally.kept + tally.rejected for tally in funnel.values()), []
    for stage in dict.fromkeys([*funnel, *(one.name for one in STAGES if not one.name.startswith("decon"))]):
        if (tally := funnel.get(stage)) is None:
            rows.append(html('<li class="idle"><b>{}</b><small>skipped</small></li>', stage))
            continue
        share = percent(tally.rejected, tally.kept + tally.rejected)
        notes = [f"dropped {tally.rejected:,} ({share})"]
        notes += [f"splitting added {tally.pieces:,}"] * bool(tally.pieces)
        notes += [f"{tally.unknown_likes:,} passed with unknown likes"] * bool(tally.unknown_likes)
        notes += ["not finished"] * (stage in found.unfinished)
        drawn = bar(widest, tally.kept, tally.rejected)
        template = "<li><b>{}</b><div>{}<small>{}</small></div><strong>{:,}</strong></li>"
        rows.append(html(template, stage, drawn, " · ".join(notes), tally.kept))
    key = html(
        '<p class="lead">Rows <i class="key kept"></i>kept and <i class="key dropped"></i>dropped.</p>'
    )
    return key + html('<ol class="funnel">{}</ol>', joined(rows))


def _sources(found: Findings, funnel: Funnel) -> Markup:
    if not found.sources:
        return _lead("No rows yet. Import a file or crawl a source.")
    last = len(funnel) - 1 - ("backtranslate" in funnel)

    def listed(sources: list[Source], most: int) -> Markup:
        rows = [(quoted(source.name), source.kept) for source in sources[:most]]
        if rest := sources[most:]:
            sums = [sum(sizes) for sizes in zip(*(source.kept for source in rest), strict=True)]
            rows.append((html("<small>{:,} more</small>", len(rest)), sums))
        cells = ([name, *kept, percent(kept[last], kept[0])] for name, kept in rows)
        return table(["source", *funnel, "yield"], cells)

    page = _lead(
        "The rows of each source that are left after each stage. Yield is sentences over rows imported."
    )
    page += listed(found.sources, SHOWN_SOURCES)
    if rest := found.sources[SHOWN_SOURCES:]:
        page += html(
            "<details><summary>The other sources</summary>{}</details>", listed(rest, LISTED_SOURCES)
        )
    return page


def _reasons(found: Findings, funnel: Funnel) -> Markup:
    if not found.reasons:
        return _lead("No row was dropped.")
    most = max(reason.rows for reason in found.reasons)
    lead = _lead("Counts are exact. Open a reason for a few seeded picks; rejected/ holds all of its rows.")
    return lead + joined(_reason(reason, most) for reason in found.reasons)


def _reason(reason: Reason, most: int) -> Markup:
    samples = []
    for text, detail, origin in reason.samples:
        evidence = html("{}{} · ", DETAILS.get(reason.stage, ""), quoted(detail)) if detail else NOTHING
        samples.append(html("<li>{}<small>{}<bdi>{}</bdi></small></li>", quoted(text), evidence, origin))
    return html(
        '<details class="reason"{}><summary><span><b>{}</b> <small>{}</small></span>{}<strong>{:,}</strong>'
        '</summary><ul class="rows">{}</ul></details>',
        " open" if reason.rows == most else "",
        *(reason.name, reason.stage, bar(most, dropped=reason.rows), reason.rows, joined(samples)),
    )


def _sampled(found: Findings) -> str:
    if found.sampled == found.sentences:
        return f"all {found.sentences:,} sentences"
    return f"a seeded sample of {found.sampled:,} of the {found.sentences:,} sentences"


def _distributions(found: Findings, settings: Settings) -> Markup:
    figures = []
    if found.lengths:
        note = f"All that length dropped, and {_sampled(found)}, to scale."
        note += f" Off the chart: {found.lengths.beyond:,} longer rows." * bool(found.lengths.beyond)
        figures.append(histogram(f"Length in {settings.length.unit}", note, found.lengths))
    if found.toxicity:
        note = f"Every scored row, on a log scale. The threshold is {settings.toxicity.threshold:g}."
        figures.append(histogram("Toxicity score", note, found.toxicity, logarithmic=True))
    if found.pair_scores:
        note = "The best context of each sentence. Higher is more fluent and more particular to it."
        figures.append(histogram("Pair score", note, found.pair_scores))
    return html('<div class="charts">{}</div>', joined(figures)) if figures else _lead("No rows to measure.")


def _ranked(count: str, text: str, others: list[str]) -> Markup:
    below = joined(html("<small>{}</small>", quoted(other)) for other in others)
    return html("<li><strong>{}</strong><div>{}{}</div></li>", count, quoted(text), below)


def _duplicates(found: Findings) -> Markup:
    if not found.groups:
        return _lead("No row was dropped as a duplicate.")
    bound = "" if found.groups_exact else "≥"
    rows = (_ranked(f"{bound}{group.dropped:,}", group.text, group.variants) for group in found.groups)
    lead = _lead("The largest groups: rows dropped, the sentence that was kept, and some variants.")
    return lead + html('<ol class="ranked">{}</ol>', joined(rows))


def _phrases(found: Findings) -> Markup:
    if not found.phrases:
        return _lead(
            f"No phrase is over-represented in {_sampled(found)}." if found.sampled else "No sentences."
        )
    rows = (_ranked(f"{phrase.rows:,}", phrase.text, phrase.examples) for phrase in found.phrases)
    lead = _lead(
        "Spam and slogans that vary too much for dedup. Long phrases that come in bursts rank first. "
        f"Each count is among {_sampled(found)}. To drop a phrase, add it to block under [toxicity]."
    )
    return lead + html('<ol class="ranked">{}</ol>', joined(rows))


def _diversity(found: Findings) -> Markup:
    if not found.varieties:
        return _lead("No sentences.")
    rows = (
        [of, size, f"{d.dist_1:.4f}", f"{d.dist_2:.4f}", f"{d.ent_4:.2f}"] for of, size, d in found.varieties
    )
    lead = _lead(
        "Dist-n is distinct over all character n-grams; Ent-4 is the entropy of 4-grams, in nats. Higher is "
        "more varied. They move with the amount of text, so compare only seeded samples of one size."
    )
    return lead + table(["text", "rows", "Dist-1", "Dist-2", "Ent-4"], rows)


def _pairs(found: Findings) -> Markup:
    if not found.sample_pairs:
        return _lead("No pairs yet. The backtranslate stage makes them.")
    template = '<li><p class="context">{}</p><p class="response">{}</p><small>score {:.2f}</small></li>'
    rows = (html(template, quoted(p.context), quoted(p.response), p.score) for p in found.sample_pairs)
    lead = _lead(
        "Seeded picks. The model wrote the context, on the left; the response is the sentence itself."
    )
    return lead + html('<ul class="pairs">{}</ul>', joined(rows))


def _growth(found: Findings) -> Markup:
    if not (runs := found.runs):
        return _lead("No export has been written yet.")
    page = _lead("The project at each run that changed its export, newest first.")
    if len(runs) > 1:
        plotted = runs[:: -(len(runs) // PLOTTED_RUNS + 1)][::-1]
        note = f"{len(runs):,} runs, {runs[0].at[:10]} to {runs[-1].at[:10]}"
        series = {"Sentences": [run.sentences for run in plotted], "Pairs": [run.pairs for run in plotted]}
        figures = (lines(name, values, note) for name, values in series.items() if any(values))
        page += html('<div class="charts">{}</div>', joined(figures))
    gains = [
        run.sentences - before for run, before in zip(runs, [0, *(r.sentences for r in runs)], strict=False)
    ]
    rows = [
        [run.at[:16].replace("T", " "), run.raw, run.sentences, f"{gain:+,}", run.pairs]
        for run, gain in zip(runs[-SHOWN_RUNS:], gains[-SHOWN_RUNS:], strict=True)
    ]
    return page + table(["run (UTC)", "raw rows", "sentences", "change", "pairs"], rows[::-1])
