"""The end of a run: the export, the log of runs and the report."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from caifeng.atomic import replacing
from caifeng.pipeline.engine.plan import Plan
from caifeng.pipeline.export.exporter import Exporter, NothingKept
from caifeng.pipeline.report import write_report
from caifeng.pipeline.report.findings import survey
from caifeng.pipeline.stages.funnel import IMPORT, Funnel
from caifeng.pipeline.storage.layout import RUNS


def publish(plan: Plan) -> Funnel:
    funnel, exporter = plan.funnel(), Exporter(plan)
    if exporter.is_current():
        write_report(plan, funnel, exporter.signature)
        return funnel
    with ThreadPoolExecutor(1) as beside:
        surveying = beside.submit(survey, plan, funnel)
        try:
            _log_run(plan.store.root / RUNS, funnel, exporter.write(funnel))
        except NothingKept:
            write_report(plan, funnel, exporter.signature, surveying.result())  # it shows where the rows went
            raise
    write_report(plan, funnel, exporter.signature, surveying.result())
    return funnel


def _log_run(path: Path, funnel: Funnel, manifest: dict[str, Any]) -> None:
    entry = {"at": datetime.now(UTC).isoformat(timespec="seconds"), "raw": funnel[IMPORT].kept}
    entry |= {key: manifest[key] for key in ("sentences", "pairs")}
    earlier = path.read_bytes() if path.exists() else b""
    with replacing(path) as file:
        file.write(earlier + json.dumps(entry).encode() + b"\n")
