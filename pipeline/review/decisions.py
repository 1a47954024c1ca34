"""From what a user says of an id to the verdict that is stored."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from caifeng import CaifengError
from caifeng.filters.clean import mask
from caifeng.pipeline import generators
from caifeng.pipeline.engine.plan import Plan
from caifeng.pipeline.review.catalogue import Catalogue
from caifeng.pipeline.schema import column
from caifeng.pipeline.stages.backtranslate import ranked
from caifeng.pipeline.stages.candidates import scored
from caifeng.pipeline.storage.layout import RAW
from caifeng.pipeline.storage.verdicts import Reviewed, Subject, Verdict, as_sentences
from caifeng.pipeline.storage.xlsx import UNWRITABLE, inert

Row = dict[str, Any]

CONTEXT_CHARS = 500
EDITED = {"score": 1.0, "model": "review"}  # of a context that the user wrote


class Decision(NamedTuple):
    id: str
    accepted: bool
    context: str | None = None  # in place of the one that the pair has
    subject: Subject | None = None
    text: str | None = None  # if given, the id must still name this sentence


def candidates(texts: Iterable[str], plan: Plan) -> dict[str, list[Row]]:
    """For each text, the contexts that today's generator wrote, best first."""
    if not (texts := list(texts)):
        return {}
    name, written = generators.identity(plan.settings.backtranslate).name, scored(plan.setup)
    own = written.filter(pc.is_in(written["text"], pa.array(texts, pa.string()))).combine_chunks()
    found: dict[str, dict[str, Row]] = {}
    for offer in (
        ranked(column(own, "text"), column(own, "candidates"), plan.settings).to_pylist() if len(own) else []
    ):
        offers = found.setdefault(own["text"][offer["row"]].as_py(), {})
        if offer["context"]:
            offers.setdefault(
                offer["context"],
                {key: offer[key] for key in ("context", "score", "reason")} | {"model": name},
            )
    return {text: list(offers.values()) for text, offers in found.items()}


def verdicts_for(decisions: list[Decision], catalogue: Catalogue, reviewed: Reviewed) -> list[Verdict]:
    plan, ids = catalogue.plan, [decision.id for decision in decisions]
    sentences, pairs = catalogue.with_ids("sentence", ids), catalogue.with_ids("pair", ids)
    if unknown := [one for one in ids if one not in sentences]:
        raise CaifengError(f"the project has no row with the id {unknown[0]!r}.")
    described = _described(list(sentences.values()), catalogue)
    retyped = {
        pair["text"]
        for one in decisions
        if (pair := pairs.get(one.id)) and one.context not in (None, pair["context"])
    }
    offers, verdicts = candidates(retyped, plan), []
    for decision in decisions:
        row, pair, fields = sentences[decision.id], pairs.get(decision.id), described[decision.id]
        _check(decision, row, fields["text"])
        subject = decision.subject or _subject(decision, row, pair, catalogue, reviewed)
        if subject == "pair":
            fields = fields | _pair(
                decision, pair, reviewed.pairs.get(row["text"]), offers.get(row["text"], [])
            )
        elif decision.context:
            raise CaifengError(f"{decision.id} has a context, but its verdict is on the sentence alone.")
        last = pair if subject == "pair" and pair else row
        passed = _passed(last, catalogue, paired=last is pair) if decision.accepted else []
        verdicts.append({"subject": subject, "accepted": decision.accepted, "passed": passed} | fields)
    return _safe(verdicts, plan)


def _described(rows: list[Row], catalogue: Catalogue) -> dict[str, Row]:
    """By id, what a verdict holds of the row itself."""
    plan, raw_ids = catalogue.plan, {row["id"]: "-".join(row["id"].split("-")[:2]) for row in rows}
    raw: dict[str, str] = {}
    for at in {row["part"] for row in rows}:
        found = plan.read(RAW, plan.parts[at], ["id", "text"]).filter(
            pc.field("id").isin([*raw_ids.values()])
        )
        raw |= dict(zip(*found.to_pydict().values(), strict=True))
    cleaned = {}
    if texts := [row["text"] for row in rows if row["stage"] in catalogue.uncleaned]:
        cleaned = dict(
            zip(texts, as_sentences(pa.array(texts), plan.settings.clean).to_pylist(), strict=True)
        )
    return {
        row["id"]: {
            "text": cleaned[row["text"]] if row["stage"] in catalogue.uncleaned else row["text"],
            "raw": raw[raw_ids[row["id"]]],
            "is_piece": raw_ids[row["id"]] != row["id"],
            "batch": plan.parts[row["part"]].batch_number,
        }
        for row in rows
    }


def _check(decision: Decision, row: Row, sentence: str) -> None:
    if not sentence.strip():
        raise CaifengError(f"nothing is left of {decision.id} once it is cleaned, so it takes no verdict.")
    forms = {_as_cell(form) for form in (row["text"], sentence)}
    if decision.text and _as_cell(decision.text) not in forms:
        raise CaifengError(
            f"{decision.id} is {sentence[:30]!r}, not {decision.text[:30]!r}. A sentence cannot be edited, "
            "and an id holds only in the project and import that it came from."
        )


def _as_cell(text: str) -> str:
    """What stays the same when a text goes through a spreadsheet."""
    return "".join(inert(text).replace("'", "").split())


def _subject(
    decision: Decision, row: Row, pair: Row | None, catalogue: Catalogue, reviewed: Reviewed
) -> Subject:
    """The same file gives the same verdicts after they have taken effect."""
    if decision.context or row["text"] in reviewed.pairs:
        return "pair"
    has_pair = pair and pair["stage"] != catalogue.stages["pair"][0].name
    return "pair" if has_pair and row["text"] not in reviewed.sentences else "sentence"


def _pair(decision: Decision, pair: Row | None, earlier: Verdict | None, offers: list[Row]) -> Row:
    """The context that is meant, with its score and model."""
    known = [*([vars(earlier)] if earlier else []), *([pair] if pair and pair["context"] else []), *offers]
    typed = UNWRITABLE.sub(" ", decision.context or "").strip()
    if len(typed) > CONTEXT_CHARS:
        raise CaifengError(f"the context of {decision.id} is over the limit of {CONTEXT_CHARS} characters.")
    if typed:
        same = [one for one in known if typed in (one["context"], inert(one["context"]))]
        known = [*same, {"context": typed} | EDITED]
    if not known:
        raise CaifengError(f"{decision.id} has no pair. Give it a context, or judge its sentence.")
    return {key: known[0][key] for key in ("context", "score", "model")} | {
        "offered": pair and pair["context"]
    }


def _passed(row: Row, catalogue: Catalogue, *, paired: bool) -> list[str]:
    """The signatures of the stages that kept the row without the help of a verdict."""
    plan, passed = catalogue.plan, []
    part = plan.parts[row["part"]]
    for name, stage in plan.stages.items():
        if name == row["stage"] or not plan.is_done(name, part) or (stage.pairs and not paired):
            break
        if not (
            stage.final or (name in plan.setup.rescues and row["text"] in plan.setup.rescues[name].sentences)
        ):
            passed.append(part.unaided[name])
    return passed


def _safe(verdicts: list[Row], plan: Plan) -> list[Verdict]:
    """With personal data masked in each context. A context may not bring back a forgotten text."""
    contexts = pa.array([one.get("context") for one in verdicts], pa.string())
    if contexts.null_count < len(contexts):
        if plan.setup.tombstones.find(contexts).any():
            raise CaifengError("a context holds a text that was forgotten. Write another.")
        contexts = mask(contexts)
    return [
        Verdict(**one | {"context": text}) for one, text in zip(verdicts, contexts.to_pylist(), strict=True)
    ]
