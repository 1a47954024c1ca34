"""Fill the page's template with the findings."""

import math
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from caifeng import __version__
from caifeng.pipeline.engine.plan import Plan
from caifeng.pipeline.report.findings import Findings
from caifeng.pipeline.stages import all_stages
from caifeng.pipeline.stages.funnel import Funnel

MOST_POINTS = 400
MOST_TICKS = 6


def render(found: Findings, funnel: Funnel, plan: Plan) -> str:
    stages = {stage.name: stage for stage in all_stages(plan.settings)}
    pairing = [name for name in funnel if name in stages and stages[name].pairs]
    shown = [name for name in stages if name in funnel or name in plan.skipped]
    environment = Environment(
        loader=PackageLoader("caifeng.pipeline.report", "data"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"n": "{:,}".format, "percent_of": _percent, "log": math.log1p}
    return environment.get_template("page.html").render(
        found=found,
        funnel=funnel,
        stage_names=list(dict.fromkeys([next(iter(funnel)), *shown])),
        detail_labels={name: stage.detail_label for name, stage in stages.items()},
        dropped=sum(tally.rejected for name, tally in funnel.items() if name not in pairing),
        sentences_at=len(funnel) - 1 - len(pairing),
        length_unit=plan.settings.length.unit,
        version=__version__,
        tick_step=_tick_step,
        points=_points,
    )


def _percent(part: float, whole: float) -> str:
    share = part / whole if whole else 0
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def _tick_step(bins: int) -> int:
    """How many bins lie between two labels of an axis: 1, 2, 3 or a multiple of 5."""
    step = math.ceil((bins - 1) / MOST_TICKS) or 1
    return step if step < 4 else math.ceil(step / 5) * 5


def _points(values: Sequence[int]) -> str:
    """Two values or more as an SVG line, in a box of 100 by 100. The last is always among them."""
    values = values[:: -(len(values) // MOST_POINTS + 1)][::-1]
    top = max(*values, 1)
    return " ".join(
        f"{100 * at / (len(values) - 1):.2f},{100 - 96 * value / top:.1f}" for at, value in enumerate(values)
    )
