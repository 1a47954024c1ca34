"""The pieces of HTML that the page is made of. Whatever is not already `Markup` gets escaped."""

import math
from collections.abc import Iterable, Sequence

from markupsafe import Markup

from caifeng.pipeline.report.histograms import Histogram

NOTHING = Markup()
TICKS = 5


def html(template: str, *values: object) -> Markup:
    """`template` is our own text, and never a user's."""
    return Markup(template).format(*values)


def joined(pieces: Iterable[Markup]) -> Markup:
    return NOTHING.join(pieces)


def quoted(text: str) -> Markup:
    return html('<bdi lang="zh-Hans">{}</bdi>', text) if text else html("<small>(no text)</small>")


def percent(part: float, whole: float) -> str:
    share = part / whole if whole else 0
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def bar(whole: float, kept: float = 0, dropped: float = 0) -> Markup:
    spans = (
        html('<i class="{}" style="width:{:.2f}%"></i>', name, 100 * size / whole)
        for name, size in (("kept", kept), ("dropped", dropped))
        if size
    )
    return html('<span class="bar">{}</span>', joined(spans))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Markup:
    """A name and then figures in each row. On a narrow screen it scrolls sideways."""
    head = joined(html("<th>{}</th>", header) for header in headers)
    body = joined(
        html(
            "<tr>{}</tr>", joined(html("<td>{:,}</td>" if type(c) is int else "<td>{}</td>", c) for c in row)
        )
        for row in rows
    )
    return html(
        '<div class="wide"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>', head, body
    )


def histogram(title: str, note: str, bins: Histogram, *, logarithmic: bool = False) -> Markup:
    totals = [kept + dropped for kept, dropped in zip(bins.kept, bins.dropped, strict=True)]
    scale = math.log1p if logarithmic else float
    top, columns = scale(max(totals)) or 1, []
    every = -(-(len(totals) - 1) // (TICKS + 1)) or 1
    every = every if every < 4 else -(-every // 5) * 5
    for at, (kept, dropped, total) in enumerate(zip(bins.kept, bins.dropped, totals, strict=True)):
        start = f"{bins.start + at * bins.step:.4g}"
        spans = (
            html('<i class="{}" style="height:{:.1f}%"></i>', name, 100 * scale(total) / top * size / total)
            for name, size in (("dropped", dropped), ("kept", kept))
            if size
        )
        tick = html("<b>{}</b>", start) if at % every == 0 else NOTHING
        hint = f"from {start}: {kept:,} kept, {dropped:,} dropped"
        columns.append(html('<span title="{}">{}{}</span>', hint, joined(spans), tick))
    plot = html('<div class="columns" role="img" aria-label="{}">{}</div>', title, joined(columns))
    return _figure(title, f"{max(totals):,} rows", plot, note)


def lines(title: str, values: Sequence[int], note: str) -> Markup:
    """Two values or more, evenly spaced."""
    top = max(*values, 1)
    points = " ".join(
        f"{100 * at / (len(values) - 1):.2f},{100 - 96 * v / top:.1f}" for at, v in enumerate(values)
    )
    plot = html(
        '<svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label="{0}">'
        '<polygon points="0,100 {1} 100,100"/><polyline points="{1}"/></svg>',
        title,
        points,
    )
    return _figure(title, f"{max(values):,}", plot, note)


def _figure(title: str, top: str, plot: Markup, note: str) -> Markup:
    return html(
        '<figure><h3>{}</h3><small class="top">{}</small>{}<figcaption>{}</figcaption></figure>',
        *(title, top, plot, note),
    )
