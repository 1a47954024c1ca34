"""report.html: one page on what happened to a project's rows."""

from pathlib import Path

from caifeng.atomic import replacing
from caifeng.models import diversity
from caifeng.pipeline.engine.plan import Plan
from caifeng.pipeline.export.manifest import read_manifest
from caifeng.pipeline.report.findings import Findings, gather, read_runs, survey
from caifeng.pipeline.report.masking import masked
from caifeng.pipeline.report.page import render
from caifeng.pipeline.stages.clean import CLEAN
from caifeng.pipeline.stages.funnel import Funnel
from caifeng.pipeline.storage.layout import REPORT
from caifeng.pipeline.storage.signatures import sign


def write_report(plan: Plan, funnel: Funnel, signature: str, surveyed: Findings | None = None) -> Path:
    """Write the page, unless it is there for this `signature` of the export. The caller holds the lock."""
    root, here = plan.store.root, Path(__file__).parent
    path, runs = root / REPORT, read_runs(root)
    code = [*sorted(here.glob("*.py")), *sorted(here.glob("data/*")), Path(diversity.__file__)]
    own = [file.read_bytes() for file in code], CLEAN.code_signature()  # which masks
    state = funnel, plan.batches, [part.signatures for part in plan.parts], read_manifest(root), runs
    # It ends the file, so a page that was cut short is written again.
    seal = f"<!-- {sign(signature, own, state)} -->\n".encode()
    if not (path.is_file() and path.read_bytes().endswith(seal)):
        found = gather(plan, surveyed or survey(plan, funnel), signature, runs)
        page = render(masked(found), funnel, plan)
        with replacing(path) as file:
            file.write(page.encode() + seal)
    return path
