"""The settings of the backtranslate stage: which model writes, how it decodes, and which contexts pass."""

import functools
import logging
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from caifeng import CaifengError
from caifeng.filters.contexts import Contexts
from caifeng.models.inference.decoding import SAMPLING, Decoding
from caifeng.models.judge_folder import JudgeFolder
from caifeng.models.llm import hugging_face
from caifeng.models.llm.options import LlmOptions

log = logging.getLogger(__name__)

# Settings that only some generators can honour.
OWN_ONLY = {"diversity", "brevity", "no_repeat", "no_copy"}
SERVER_ONLY = {"extra_body", "concurrency", "retries", "timeout"}

# Before there was a judge, scores were log-probabilities. Settings files from then still load.
RETIRED = {"min_likelihood", "min_gain"}
OLD_KEEP_ALL = -1  # a min_score this low kept nearly every pair


@functools.cache
def _warn_once(message: str) -> None:
    log.warning(message)


def _unset(text: str) -> Any:
    return field(default=None, metadata={"help": text})


@dataclass(frozen=True, kw_only=True)
class Backtranslate(Contexts, LlmOptions, Decoding):
    """Write a context for each sentence."""

    # These are None until they are set, since what they then are depends on the model and on each other.
    method: Literal["auto", "sample", "beam"] | None = _unset(  # type: ignore[assignment]
        "sample or beam. Unset: beam for caifeng's own models, if no sampling option is set."
    )
    top_k: int | None = _unset(f"Sample from this many likeliest characters. Unset: {Decoding.top_k}.")  # type: ignore[assignment]
    top_p: float | None = _unset(f"Of those, from the fewest that hold this share. Unset: {Decoding.top_p}.")  # type: ignore[assignment]
    temperature: float | None = _unset(  # type: ignore[assignment]
        f"Below 1, sampling favours likely characters. Unset: {Decoding.temperature}."
    )
    seed: int | None = _unset(f"With the sentence, it decides the samples. Unset: {Decoding.seed}.")  # type: ignore[assignment]
    min_score: float | None = _unset(  # type: ignore[assignment]
        "Drop a pair that is less likely than this to be sensible, from 0 to 1. Unset: the judge's own."
    )
    model: Path | None = field(
        default=None, metadata={"help": "A folder from `caifeng train`, or of a Hugging Face model."}
    )
    min_likelihood: float | None = None
    min_gain: float | None = None

    def __post_init__(self) -> None:
        LlmOptions.__post_init__(self)
        self._upgrade()
        Contexts(min_score=self.min_score or 0)  # it checks the range
        how = self.decoding()
        if self.model and self.model_name:
            raise ValueError("model and model_name each name a generator. Set only one")
        if self.server and how.method == "beam" and self.candidates > 1:
            raise ValueError("a server has no beam search. Sample, or set candidates to 1 for greedy")
        if how.method == "beam" and (sampling := self._values(SAMPLING)):
            beam = "diversity" if self.diversity else "the method beam"
            raise ValueError(f"{min(sampling)} is for sampling, so it cannot go with {beam}. Remove one")

    def _upgrade(self) -> None:
        for name in sorted(self._values(RETIRED)):
            _warn_once(f"{name} has no effect now. Remove it: min_score, from 0 to 1, is the one threshold.")
        if self.min_score is not None and self.min_score < 0:
            keep_all = self.min_score <= OLD_KEEP_ALL
            used = "0, which keeps every pair," if keep_all else "the default"
            _warn_once(f"min_score is now from 0 to 1, so {used} is used for {self.min_score:g}. Change it.")
            object.__setattr__(self, "min_score", 0.0 if keep_all else None)

    @property
    def is_language_model(self) -> bool:
        """Whether the generator is someone else's model, and not one of caifeng's own."""
        return bool(self.model_name or (self.model and (self.model / hugging_face.CONFIG).is_file()))

    def decoding(self) -> Decoding:
        values = self._values({one.name for one in fields(Decoding)})
        if self.method in (None, "auto"):
            # A small model's beams make sense more often than its samples.
            sampled = self.is_language_model or values.keys() & {*SAMPLING, "seed"}
            values["method"] = "sample" if sampled and not self.diversity else "beam"
        return Decoding(**values)

    def rules(self) -> Contexts:
        values = self._values({one.name for one in fields(Contexts)})
        return Contexts(**{"min_score": JudgeFolder.of(self.model).min_score} | values)

    def applied(self) -> dict[str, Any]:
        """The settings that have an effect, at the values that are used."""
        how, (_, ignored) = self.decoding(), self._ignored()
        unused = ignored | RETIRED | ({*SAMPLING, "seed"} if how.method == "beam" else {"diversity"})
        values = asdict(self) | asdict(how) | asdict(self.rules())
        return {name: value for name, value in values.items() if name not in unused}

    def check_honoured(self) -> None:
        """Not in `__post_init__`, where a relative `model` does not yet show what kind it is."""
        generator, ignored = self._ignored()
        usual = asdict(Contexts()) | asdict(LlmOptions()) | asdict(Decoding())
        for name, value in sorted(self._values(ignored).items()):
            if value != usual[name]:
                raise CaifengError(f"{generator} cannot honour {name}. Leave it at its default.")

    def _ignored(self) -> tuple[str, set[str]]:
        """The kind of generator, and the settings that it does not read."""
        if self.server:
            return "a server", OWN_ONLY | {"top_k"}
        if self.is_language_model:
            return "a Hugging Face model", OWN_ONLY | SERVER_ONLY
        return "caifeng's own model", SERVER_ONLY | {"prompt", "max_tokens"}

    def _values(self, names: set[str]) -> dict[str, Any]:
        """Those of these settings that are not None."""
        return {name: value for name in names if (value := getattr(self, name)) is not None}
