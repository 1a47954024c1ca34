"""The closing table."""

from dataclasses import asdict
from typing import Any

from caifeng.pipeline.cli import terminal
from caifeng.pipeline.export.manifest import export_summary, read_manifest
from caifeng.pipeline.export.mix import left_out_note, mix_table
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
    if (pairs := funnel.get("backtranslate")) and pairs.reasons.get("weak", 0) > pairs.kept:
        terminal.say(
            "Most contexts were weak. A lower min_score keeps more pairs, of which fewer make sense."
        )


def show_result(funnel: Funnel, as_json: bool, project: Project | None = None, **more: Any) -> None:
    """The funnel and, if a project is given, what its export now holds."""
    manifest = read_manifest(project.root) if project else None
    sizes = manifest and export_summary(manifest)
    if as_json:
        terminal.print_json({"funnel": funnel_json(funnel)} | ({"export": sizes} if project else {}) | more)
        return
    show_funnel(funnel)
    if project and sizes:
        show_export(str(project.root / "export"), sizes)


def show_export(label: str, summary: dict[str, Any]) -> None:
    terminal.say(f"{label}: {summary['sentences']:,} sentences, {summary['pairs']:,} pairs")
    mix = summary.get("mix", {})
    for note in filter(None, (left_out_note(what, chosen) for what, chosen in mix.items())):
        terminal.say(note)
    headers, groups = mix_table(mix)
    if groups:
        terminal.print_table(headers, groups)
