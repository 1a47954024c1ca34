"""The verdicts that people gave in review. They cannot be rebuilt, so each is on disk at once."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock

from caifeng import CaifengError
from caifeng.atomic import replacing
from caifeng.filters.clean import Clean, mask
from caifeng.pipeline.storage.layout import VERDICTS, VERDICTS_LOCK
from caifeng.pipeline.storage.signatures import sign

Subject = Literal["sentence", "pair"]


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """It is about a text, not about an id, so it holds for that text in any batch."""

    subject: Subject
    accepted: bool
    text: str  # the sentence
    raw: str  # the text of its raw row
    is_piece: bool = False  # the sentence was split from `raw`
    batch: int
    context: str | None = None  # this and the next three are only for a pair
    score: float | None = None
    model: str | None = None
    offered: str | None = None  # the context that the model chose
    # The signatures of the stages that were seen to keep the row unaided. They need not be redone for it.
    passed: list[str] = field(default_factory=list)


class VerdictLog:
    """Owns the file of verdicts, one JSON object a line. It has its own lock, so a run does not block it."""

    def __init__(self, root: Path) -> None:
        self.path, self._lock = root / VERDICTS, FileLock(root / VERDICTS_LOCK)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._lock:
            yield

    def read(self) -> list[Verdict]:
        """Oldest first. A last line that a kill cut short was never confirmed, and is passed over."""
        lines = self.path.read_bytes().split(b"\n") if self.path.exists() else []
        verdicts = []
        for number, line in enumerate(lines, 1):
            try:
                verdicts += [Verdict(**json.loads(line))] if line.strip() else []
            except (ValueError, TypeError):
                if number < len(lines):
                    raise CaifengError(
                        f"{self.path}:{number} is damaged. Mend or remove that line."
                    ) from None
        return verdicts

    def add(self, verdicts: list[Verdict]) -> None:
        """All of them, or after a kill, none."""
        with self._lock:
            if len(verdicts) > 1 or not self._ends_whole():
                self._write([*self.read(), *verdicts])
                return
            with self.path.open("ab") as file:
                file.write(_lines(verdicts))
                file.flush()
                os.fsync(file.fileno())

    def rewrite(self, change: Callable[[list[Verdict]], list[Verdict]]) -> None:
        with self._lock:
            self._write(change(self.read()))

    def _write(self, verdicts: list[Verdict]) -> None:
        with replacing(self.path, durable=True) as file:
            file.write(_lines(verdicts))

    def _ends_whole(self) -> bool:
        if not (self.path.exists() and self.path.stat().st_size):
            return False
        with self.path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read() == b"\n"


def _lines(verdicts: list[Verdict]) -> bytes:
    return "".join(json.dumps(vars(verdict), ensure_ascii=False) + "\n" for verdict in verdicts).encode()


def as_sentences(texts: pa.Array, clean: Clean) -> pa.Array:
    """The texts as they are exported if accepted: cleaned, and masked where `clean` would drop them."""
    cleaned = clean.apply(texts)
    if not (dropped := cleaned.verdicts.reasons.is_valid()).true_count:
        return cleaned.texts
    return pc.replace_with_mask(cleaned.texts, dropped, mask(cleaned.texts.filter(dropped)))


class Reviewed:
    """The verdicts that stand: the latest on each sentence and on each pair.

    To accept a pair is also to accept its sentence. A verdict is found under the text that the user saw, and
    under what today's cleaner makes of the same row.
    """

    def __init__(self, verdicts: Iterable[Verdict] = (), clean: Clean | None = None) -> None:
        latest: dict[tuple[str, str], Verdict] = {}
        for verdict in verdicts:
            latest.pop((verdict.subject, verdict.text), None)
            latest[verdict.subject, verdict.text] = verdict
        self.verdicts, self.clean = list(latest.values()), clean or Clean()
        self.on_pairs = [one for one in self.verdicts if one.subject == "pair"]
        of_sentences = {one.text: one for one in self.verdicts if _covers_sentence(one)}
        self.rejected_sentences = [one for one in of_sentences.values() if not one.accepted]
        out = {one.text for one in self.rejected_sentences}
        self.accepted = [one for one in self.verdicts if one.accepted and one.text not in out]

    @cached_property
    def sentences(self) -> dict[str, Verdict]:
        """By each form of the sentence."""
        return {form: one for one, forms in self._forms if _covers_sentence(one) for form in forms}

    @cached_property
    def pairs(self) -> dict[str, Verdict]:
        """By each form of the response."""
        return {form: one for one, forms in self._forms if one.subject == "pair" for form in forms}

    def on(self, subject: Subject) -> dict[str, Verdict]:
        return self.pairs if subject == "pair" else self.sentences

    def stands(self, verdict: Verdict) -> bool:
        """Whether giving this verdict would change nothing."""
        if verdict.accepted and not self.sentences.get(verdict.text, verdict).accepted:
            return False
        said = attrgetter("subject", "accepted", "context")
        standing = self.on(verdict.subject).get(verdict.text)
        return standing is not None and said(standing) == said(verdict)

    def accepts(self, texts: pa.Array | pa.ChunkedArray, subject: Subject = "sentence") -> pa.Array:
        """Which of these sentences were accepted, or have an accepted pair."""
        return pc.is_in(
            texts, pa.array([form for form, one in self.on(subject).items() if one.accepted], texts.type)
        )

    @cached_property
    def _forms(self) -> list[tuple[Verdict, set[str]]]:
        if not self.verdicts:
            return []
        starts = [one.text if one.is_piece else one.raw for one in self.verdicts]
        today = as_sentences(pa.array(starts, pa.string()), self.clean).to_pylist()
        return [
            (one, {one.text, *forms} - {""}) for one, *forms in zip(self.verdicts, starts, today, strict=True)
        ]


def _covers_sentence(verdict: Verdict) -> bool:
    return verdict.subject == "sentence" or verdict.accepted


def sign_verdicts(verdicts: Iterable[Verdict]) -> str:
    return sign([(one.accepted, one.text, one.raw, one.context, one.score, one.model) for one in verdicts])
