"""The command that takes people's verdicts."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from caifeng import CaifengError
from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.options import JsonOption, ProjectOption
from caifeng.pipeline.project import Project
from caifeng.pipeline.review import Review, sheets
from caifeng.pipeline.review.server import ReviewServer
from caifeng.pipeline.storage.verdicts import Subject

TAKEN = (
    "Took verdicts on {pairs:,} pairs and {sentences:,} sentences: {accepted:,} accepted, "
    "{rejected:,} rejected. `caifeng export` applies them."
)


def review(
    project: ProjectOption = Path(),
    port: Annotated[int, typer.Option(min=0, max=65535, help="The page's port; 0 takes a free one.")] = 0,
    apply: Annotated[
        Path | None, typer.Option(help="Take verdicts from a table of id, verdict, context.")
    ] = None,
    sheet: Annotated[Path | None, typer.Option(help="Write an .xlsx of rows for a team to judge.")] = None,
    labels: Annotated[Path | None, typer.Option(help="Write the verdicts as labels, in a .jsonl.")] = None,
    sentences: Annotated[
        bool, typer.Option("--sentences", help="That file is about sentences, not pairs.")
    ] = False,
    rows: Annotated[
        int | None, typer.Option(min=1, help="How many rows the sheet has.", show_default=str(sheets.ROWS))
    ] = None,
    source: Annotated[str | None, typer.Option(help="Put only this source's rows in the sheet.")] = None,
    reason: Annotated[str | None, typer.Option(help="Put rows dropped for this reason in the sheet.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Accept, reject and edit pairs and sentences on a local page. The next export applies the verdicts."""
    files = [file for file in (apply, sheet, labels) if file]
    if len(files) > 1:
        raise CaifengError("give only one of --apply, --sheet and --labels.")
    if (rows or source or reason) and not sheet:
        raise CaifengError(
            "--rows, --source and --reason choose the rows of a --sheet. The page has its own filters."
        )
    if sentences and not files:
        raise CaifengError("--sentences goes with --apply, --sheet or --labels. The page has a tab for them.")
    opened = Review(Project(project, terminal.Bars()))
    subject: Subject = "sentence" if sentences else "pair"
    if apply:
        verdicts = opened.apply(apply, subject if sentences else None)
        accepted, pairs = (
            sum(one.accepted for one in verdicts),
            sum(one.subject == "pair" for one in verdicts),
        )
        counts = {
            "accepted": accepted,
            "rejected": len(verdicts) - accepted,
            "pairs": pairs,
            "sentences": len(verdicts) - pairs,
        }
        line = TAKEN.format(**counts)
    elif sheet:
        counts = {
            "rows": opened.write_sheet(
                sheet, rows or sheets.ROWS, subject=subject, source=source, reason=reason
            )
        }
        line = f"Wrote {counts['rows']:,} {subject}s to {sheet}. Fill in its verdicts, then --apply it."
    elif labels:
        counts = {"rows": opened.write_labels(labels, subject)}
        line = f"Wrote {counts['rows']:,} labelled {subject}s to {labels}."
    else:
        _serve(opened, port, as_json)
        return
    if as_json:
        terminal.print_json(counts)
    else:
        terminal.say(line)


def _serve(opened: Review, port: int, as_json: bool) -> None:
    if not len(opened.catalogue.tables["sentence"]):
        raise CaifengError(f"{opened.project.root} has no rows to review yet. Start with `caifeng run FILE`.")
    try:
        server = ReviewServer(opened, port)
    except OSError as error:
        raise CaifengError(
            f"port {port} cannot be used ({error.strerror}). Choose another with --port."
        ) from None
    with server, suppress(KeyboardInterrupt):
        if as_json:
            terminal.print_json({"url": server.url})
        else:
            terminal.say(server.url)
        terminal.out.file.flush()
        terminal.note(
            "Open that address in a browser. Each verdict is saved at once. Ctrl-C stops the server."
        )
        server.serve_forever()
