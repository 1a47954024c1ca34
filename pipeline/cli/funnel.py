"""The closing table."""

from dataclasses import asdict
from typing import Any

from caifeng.pipeline.cli import terminal
from caifeng.pipeline.export.manifest import read_manifest
from caifeng.pipeline.project import Project
from caifeng.pipeline.stages.funnel import Funnel


def funnel_json(funnel: Funnel) -> list[dict[str, Any]]:
    return [{"stage": stage} | asdict(tally) for stage, tally in funnel.items()]


def show_funnel(funnel: Funnel) -> None:
    rows = []
    for stage, tally in funnel.items():
        notes = filter(None, [tally.main_reasons(), *tally.remarks()])
        rows.append((stage, tally.read, tally.kept, tally.rejected, "; ".join(notes)))
    terminal.print_table(["stage", "read", "kept", "rejected", "mostly"], rows)


def show_result(funnel: Funnel, as_json: bool, project: Project | None = None, **more: Any) -> None:
    """The funnel and, if a project is given, what its export now holds."""
    manifest = read_manifest(project.root) if project else None
    sizes = manifest and {key: manifest[key] for key in ("sentences", "pairs")}
    if as_json:
        terminal.print_json({"funnel": funnel_json(funnel)} | ({"export": sizes} if project else {}) | more)
        return
    show_funnel(funnel)
    if project and sizes:
        terminal.say(f"{project.root / 'export'}: {sizes['sentences']:,} sentences, {sizes['pairs']:,} pairs")
