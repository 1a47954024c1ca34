"""Replying as phrase-based translation (Ritter et al. 2011), the SMT baseline of Shang et al. (2015).

Tokens are characters. NLTK aligns the pairs and extracts their phrases; replying does not need it.
"""

import heapq
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from caifeng.models.batches import Pairs
from caifeng.models.folder import GRAPH, NO_NETWORK, PHRASES, ModelFolder
from caifeng.models.framing import last_turn
from caifeng.models.inference.decoding import Decoding
from caifeng.models.systems.system import RerankOptions, Responder, System
from caifeng.models.train.job import TrainingJob
from caifeng.models.train.position import Position

ALIGNED_CHARS = 30  # of each side; aligning takes time in the square of this
EM_STEPS = 5
PHRASE_CHARS, TRANSLATIONS = 4, 10  # the longest phrase, and how many translations of one are kept
ORDER, BACKOFF = 3, 0.4  # of the language model
EDGE = "\n"  # stands before and after a response, in the language model
BEAM_SIZE = 20
# Log scores. The language model charges for every character, so without a bonus the shortest reply wins.
CHARACTER_BONUS, UNTRANSLATED = 2.5, -6.0


def phrase_pairs(pairs: Pairs) -> Iterator[tuple[str, str]]:
    """The phrases of each pair that IBM model 1, run in both directions, aligns with each other."""
    from nltk.translate import AlignedSent, IBMModel1
    from nltk.translate.phrase_based import phrase_extraction

    sides = [[list("".join(text.lower().split())[:ALIGNED_CHARS]) for text in side] for side in pairs]
    forward, backward = list(map(AlignedSent, *sides)), list(map(AlignedSent, *reversed(sides)))
    for corpus in (forward, backward):
        IBMModel1(corpus, EM_STEPS)  # it sets each sentence's alignment
    for one, other in zip(forward, backward, strict=True):
        agreed = [(at, to) for at, to in one.alignment if (to, at) in other.alignment]
        found = phrase_extraction(" ".join(one.words), " ".join(one.mots), agreed, PHRASE_CHARS)
        yield from {(source.replace(" ", ""), target.replace(" ", "")) for _, _, source, target in found}


def phrase_table(pairs: Pairs) -> dict[str, list[tuple[float, str]]]:
    """Each phrase's best translations, by the mean of log P(target | source) and log P(source | target)."""
    counts = Counter(pair for pair in phrase_pairs(pairs) if len(pair[1]) <= PHRASE_CHARS)
    sources, targets, table = Counter[str](), Counter[str](), defaultdict(list)
    for (source, target), count in counts.items():
        sources[source] += count
        targets[target] += count
    for (source, target), count in counts.items():
        # A phrase most often aligns with itself, and a table of such pairs would only parrot.
        if count > 1 and set(source).isdisjoint(target):
            table[source].append((math.log(count / math.sqrt(sources[source] * targets[target])), target))
    return {source: heapq.nlargest(TRANSLATIONS, found) for source, found in table.items()}


def ngram_table(responses: Sequence[str]) -> Counter[str]:
    """Counts of n-grams up to `ORDER`. That of the empty one is the number of characters."""
    texts = [EDGE + text.lower() + EDGE for text in responses]
    return Counter(
        text[at : at + n] for text in texts for n in range(ORDER + 1) for at in range(len(text) - n + 1)
    )


@dataclass(frozen=True)
class Translator:
    phrases: dict[str, list[tuple[float, str]]]
    ngrams: dict[str, int]

    def fluency(self, before: str, added: str) -> float:
        """The log score of `added` after `before`, by stupid backoff (Brants et al. 2007)."""
        text, total = EDGE + before + added, 0.0
        for end in range(len(text) - len(added) + 1, len(text) + 1):
            ngram = text[max(0, end - ORDER) : end]
            while len(ngram) > 1 and ngram not in self.ngrams:
                ngram, total = ngram[1:], total + math.log(BACKOFF)
            total += math.log(self.ngrams.get(ngram, 1) / self.ngrams[ngram[:-1]])
        return total

    def translate(self, context: str, count: int) -> list[str]:
        """Beam search from left to right: each phrase of the context is translated or passed over."""
        stacks: list[dict[str, float]] = [{"": 0.0}, *({} for _ in context)]  # by characters covered
        for start in range(len(context)):
            moves = [(start + 1, UNTRANSLATED, "")]
            for end in range(start + 1, min(start + PHRASE_CHARS, len(context)) + 1):
                moves += [(end, score, target) for score, target in self.phrases.get(context[start:end], [])]
            for reply, total in Counter(stacks[start]).most_common(BEAM_SIZE):
                for end, score, target in moves:
                    new = total + score + self.fluency(reply, target) + CHARACTER_BONUS * len(target)
                    stacks[end][reply + target] = max(new, stacks[end].get(reply + target, -math.inf))
        ended = {reply: total + self.fluency(reply, EDGE) for reply, total in stacks[-1].items() if reply}
        return heapq.nlargest(count, ended, ended.__getitem__) or [""]


def train(job: TrainingJob) -> ModelFolder:
    started, (sources, responses) = job.recipe.now(), job.sample(job.recipe.pool)
    job.report("aligning", 0, None)
    translator = Translator(
        phrase_table(Pairs(list(map(last_turn, sources)), responses)), ngram_table(responses)
    )
    reached = Position(pairs=len(sources), seconds=job.recipe.now() - started, loss=0, best_loss=0)
    model = replace(job, start=None).model(NO_NETWORK, len(sources), reached)
    model.save({}, {GRAPH: b""})
    (job.folder / PHRASES).write_text(
        json.dumps(vars(translator), ensure_ascii=False, sort_keys=True), "utf-8"
    )
    return replace(model, files={PHRASES: job.folder / PHRASES})


def open_translator(folder: ModelFolder, decoding: Decoding, rerank: RerankOptions) -> Responder:
    translator = Translator(**json.loads(folder.files[PHRASES].read_bytes()))

    def reply(sources: Sequence[str]) -> list[list[str]]:
        contexts = ("".join(last_turn(source).lower().split()) for source in sources)
        return [translator.translate(context, decoding.candidates) for context in contexts]

    return reply


PHRASE_BASED = System(
    name="phrase-based",
    train=train,
    open=open_translator,
    needs=(),
    libraries=("nltk",),
    neural=False,
    settings=("pool",),
)
