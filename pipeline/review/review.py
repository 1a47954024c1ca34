"""One person's review of a project. The page, the sheets and Python all go through it."""

from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from caifeng import CaifengError
from caifeng.pipeline.engine.runner import Runner
from caifeng.pipeline.export.manifest import MANIFEST
from caifeng.pipeline.project import Project
from caifeng.pipeline.review import sheets
from caifeng.pipeline.review.catalogue import Catalogue, Query
from caifeng.pipeline.review.decisions import Decision, candidates, verdicts_for
from caifeng.pipeline.review.threshold import Outlook, outlook, own_source
from caifeng.pipeline.settings.validation import object_of
from caifeng.pipeline.stages.funnel import Funnel
from caifeng.pipeline.stages.review import REVIEW
from caifeng.pipeline.storage.layout import EXPORT, FILE, MARKER
from caifeng.pipeline.storage.store import Busy
from caifeng.pipeline.storage.verdicts import Reviewed, Subject, Verdict, VerdictLog, as_sentences

Where = str | PathLike[str]


class Review:
    """Each verdict is on disk when its method returns, and takes effect in the next export.

    A row is named by its id. Unless `subject` says otherwise, a verdict is on the row's pair if it has one or
    a context is given, and else on its sentence.
    """

    def __init__(self, project: Project | Where = ".") -> None:
        self.project = (project if isinstance(project, Project) else Project(project)).existing()
        self._log = VerdictLog(self.project.root)
        self._settings_file = _file_state(self.project.root / FILE)
        self._catalogue: tuple[object, Catalogue] | None = None  # each with the state that it was read in
        self._reviewed: tuple[object, Reviewed] | None = None

    @property
    def catalogue(self) -> Catalogue:
        """It is read again after an import, an export, a `forget` or a change of settings."""
        self._follow_settings()
        if not self._catalogue or self._catalogue[0] != self._state():
            self._catalogue = None  # so that two are never held
            self._catch_up()
            state = self._state()
            if self.project.store.marker().get("forgetting"):
                raise Busy(f"{self.project.root} is forgetting rows. Wait for that to end.")
            self._catalogue = state, Catalogue(self.project.plan(self._skipped()))
        return self._catalogue[1]

    @property
    def reviewed(self) -> Reviewed:
        state = _file_state(self._log.path), self.project.settings.clean
        if not self._reviewed or self._reviewed[0] != state:
            self._reviewed = state, Reviewed(self._log.read(), self.project.settings.clean)
        return self._reviewed[1]

    def rows(self, limit: int = 50, offset: int = 0, **filters: Any) -> list[dict[str, Any]]:
        """The rows that match these fields of `Query`, each with its verdict so far."""
        return self.search(object_of(Query, filters), limit, offset)[0]

    def search(self, query: Query, limit: int, offset: int = 0) -> tuple[list[dict[str, Any]], int]:
        """Some of the rows that match, and how many match in all."""
        catalogue = self.catalogue
        places = catalogue.find(query, self.reviewed)
        rows = catalogue.tables[query.subject].take(places[offset : offset + limit]).to_pylist()
        return self._with_verdicts(rows, query.subject), len(places)

    def row(self, id: str, subject: Subject) -> dict[str, Any]:
        if not (found := self.catalogue.with_ids(subject, [id])):
            raise CaifengError(f"{self.project.root} has no {subject} with the id {id}.")
        return self._with_verdicts([found[id]], subject)[0]

    def candidates(self, id: str) -> list[dict[str, Any]]:
        """The `context`, `score` and `reason` of all that the generator wrote for a row, best first."""
        text = self.row(id, "pair")["text"]
        return candidates([text], self.catalogue.plan).get(text, [])

    def accept(self, id: str, context: str | None = None, subject: Subject | None = None) -> None:
        self.decide([Decision(id, True, context, subject)])

    def reject(self, id: str, subject: Subject | None = None) -> None:
        self.decide([Decision(id, False, None, subject)])

    def decide(self, decisions: Iterable[Decision]) -> list[Verdict]:
        """Record all of these, or if one is refused, none. One that stands already is not written again."""
        decisions = list(decisions)
        while True:
            catalogue = self.catalogue
            verdicts = verdicts_for(decisions, catalogue, self.reviewed)
            with self._log.locked():
                if self._catalogue and self._catalogue[0] == self._state():  # else a row may be forgotten now
                    if new := [one for one in verdicts if not self.reviewed.stands(one)]:
                        self._log.add(new)
                    return verdicts

    def undo(self, id: str | None = None, subject: Subject = "pair") -> Verdict | None:
        """Take back the latest verdict on this row, or with no id, the latest of all."""
        text = id and self.row(id, subject)["text"]
        with self._log.locked():
            verdicts = self._log.read()
            latest = verdicts[-1] if verdicts else None
            if latest := self.reviewed.on(subject).get(text) if text else latest:
                del verdicts[len(verdicts) - 1 - verdicts[::-1].index(latest)]
                self._log.rewrite(lambda _: verdicts)
        return latest

    def outlook(
        self, subject: Subject = "pair", value: float | None = None, source: str | None = None
    ) -> Outlook | None:
        """What a threshold would keep: `min_score` for pairs, and that of `quality` for sentences."""
        return outlook(self.catalogue, self.reviewed, subject, value, source)

    def save_threshold(self, subject: Subject, value: float, source: str | None = None) -> None:
        """It is saved for `source` alone, if the stage can be set per source."""
        stage = self.catalogue.slider_stage(subject)
        if not (stage and stage.threshold):
            raise CaifengError(
                f"the stage that scores {subject}s is skipped, so it has no threshold to save."
            )
        self.project.save_settings(stage.table_name, {stage.threshold.key: value}, own_source(stage, source))

    def export(self) -> Funnel:
        """Apply the verdicts to the export. No context is written, and skipped stages stay skipped."""
        self._follow_settings()
        return self.project.update(self._skipped(), generate=False)

    def apply(self, file: Where, subject: Subject | None = None) -> list[Verdict]:
        """Take verdicts from a table with the columns `id`, `verdict` and, if you like, `context`."""
        decisions = sheets.read_decisions(Path(file), subject)
        try:
            return self.decide(decisions)
        except CaifengError as error:
            raise CaifengError(f"{file}: {error} No verdict was taken.") from None

    def write_sheet(self, file: Where, limit: int = sheets.ROWS, **filters: Any) -> int:
        """Write a workbook of rows with no verdict yet, to fill in and `apply`. It gives their number."""
        query = object_of(Query, {"verdict": "none"} | filters)
        return sheets.write_sheet(Path(file), self.search(query, limit)[0], query.subject)

    def write_labels(self, file: Where, subject: Subject = "pair") -> int:
        """Write the verdicts as labels, with 1 for accepted. It gives their number."""
        return sheets.write_labels(Path(file), self.reviewed, subject)

    def _with_verdicts(self, rows: list[dict[str, Any]], subject: Subject) -> list[dict[str, Any]]:
        """`sentence` is the text as it would be exported."""
        catalogue, verdicts = self.catalogue, self.reviewed.on(subject)
        raw = [row for row in rows if row["stage"] in catalogue.uncleaned]
        texts = pa.array([row["text"] for row in raw], pa.string())
        for row, text in zip(
            raw, as_sentences(texts, self.project.settings.clean).to_pylist() if raw else [], strict=True
        ):
            row["sentence"] = text
        for row in rows:
            del row["part"]
            row.setdefault("sentence", row["text"])
            verdict = verdicts.get(row["text"])
            row["verdict"] = verdict and ("accepted" if verdict.accepted else "rejected")
            row["offered"] = row["context"]
            if verdict and subject == "pair":
                row |= {"context": verdict.context, "score": verdict.score, "model": verdict.model}
        return rows

    def _skipped(self) -> list[str]:
        """The stages that the last export skipped, but for the one that applies verdicts."""
        return [name for name in self.project.last_skipped() if name != REVIEW.name]

    def _follow_settings(self) -> None:
        """caifeng.toml may be edited while a page is open."""
        if (state := _file_state(self.project.root / FILE)) != self._settings_file:
            self.project.settings, self._settings_file = Project(self.project.root).settings, state

    def _catch_up(self) -> None:
        """Run what is out of date, without writing contexts. A run that is at work is left to do that."""
        with suppress(Busy), self.project.locked():
            plan = self.project.plan(self._skipped())
            plan.prepare()
            Runner(plan, generate=False).run()

    def _state(self) -> object:
        root = self.project.root
        return _file_state(root / MARKER), _file_state(root / EXPORT / MANIFEST), self.project.settings


def _file_state(path: Path) -> tuple[int, int, int] | None:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size
    return None
