"""Which characters and pairs of characters the fast scorer knows, and what is known of each beforehand."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from transformers import AutoModel, AutoTokenizer

from caifeng.filters.codepoints import CodePoints
from caifeng.filters.scorer.classifier import VOCABULARY
from caifeng.filters.scorer.ngrams import SLOTS, ngram_slots
from training.scorer.job import Job
from training.scorer.sets import site_weights, some

ROWS = 800_000
PAIRS = 49_150
TOPICS = 96
USAGE_GAIN = 2
PRETRAINED_WIDTH = 128


@dataclass
class Inputs:
    """Tokens and pairs are numbered from 2. The features are fixed; the network learns how to weigh them."""

    tokens: np.ndarray  # the token of each code point
    pair_slots: np.ndarray
    token_features: np.ndarray  # (vocabulary, features)
    pair_features: np.ndarray  # (2 + pairs, features)

    def numbered(self, text: CodePoints) -> tuple[np.ndarray, np.ndarray]:
        return numbered(text, self.tokens, self.pair_slots)


def numbered(text: CodePoints, tokens: np.ndarray, pair_slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The token of each character, and the pair that ends in it."""
    pairs = np.ones(SLOTS, np.int32)
    pairs[pair_slots] = 2 + np.arange(len(pair_slots))
    pairs[0] = 0
    return tokens.take(text.codes, mode="clip").astype(np.int32), pairs[ngram_slots(text)[:, 1]]


def learn_inputs(rows: pd.DataFrame, folded: Callable[[pd.DataFrame], CodePoints], job: Job) -> Inputs:
    sample = some(rows, ROWS, site_weights(rows))
    corpus, sites = folded(sample), sample.site.to_numpy()
    counts = np.bincount(np.minimum(corpus.codes, 0xFFFF), minlength=0x10000)
    chars = np.argsort(-counts[:0xFFFF], kind="stable")[: VOCABULARY - 2]
    tokens = np.ones(0x10000, np.uint16)
    tokens[chars] = np.arange(2, VOCABULARY)
    pair_slots, pair_names = commonest_pairs(corpus)
    char_names = ["", "", *map(chr, chars)]

    token_numbers, pair_numbers = numbered(corpus, tokens, pair_slots)
    terms = np.column_stack([token_numbers, VOCABULARY + pair_numbers])
    size = VOCABULARY + 2 + len(pair_slots)
    topics, usage = (
        topic_vectors(terms, corpus.offsets, size),
        usage_vectors(terms, corpus.offsets, sites, size),
    )
    shared = np.hstack(
        [topics, usage, pretrained_vectors(job.word_encoder, [*char_names, "", "", *pair_names])]
    )
    token_features = np.hstack([pretrained_vectors(job.encoder, char_names), shared[:VOCABULARY]])
    return Inputs(tokens, pair_slots, token_features, shared[VOCABULARY:])


def commonest_pairs(corpus: CodePoints) -> tuple[np.ndarray, list[str]]:
    """Their slots and their spellings. Of two that share a slot, the commoner has it."""
    slots = ngram_slots(corpus)[:, 1]
    before = np.roll(corpus.codes, 1).astype(np.int64)
    before[corpus.offsets[:-1][np.diff(corpus.offsets) > 0]] = 0
    keys, slots = (before << 21 | corpus.codes)[slots > 0], slots[slots > 0]
    _, examples, counts = np.unique(keys, return_index=True, return_counts=True)
    examples = examples[np.argsort(-counts, kind="stable")]
    examples = examples[np.sort(np.unique(slots[examples], return_index=True)[1])[:PAIRS]]
    return slots[examples], [(chr(key >> 21) + chr(key & 0x1FFFFF)).lstrip("\0") for key in keys[examples]]


def topic_vectors(terms: np.ndarray, offsets: np.ndarray, size: int) -> np.ndarray:
    """Latent semantic analysis: terms that occur in like sentences get like vectors."""
    lengths = np.diff(offsets)
    values = np.repeat(np.maximum(lengths, 1) ** -0.5, 2 * lengths)
    values *= ((np.bincount(terms.ravel(), minlength=size) + 5) ** -0.5)[terms.ravel()]
    held = sparse.csr_array((values.astype(np.float32), terms.ravel(), 2 * offsets), (len(lengths), size))
    basis = np.random.default_rng(0).normal(size=(size, TOPICS + 16)).astype(np.float32)
    for _ in range(5):
        basis = np.linalg.qr(held.T @ (held @ basis))[0]
    projected = held @ basis
    # The strongest direction only says how common a term is.
    vectors = basis @ np.linalg.eigh(projected.T @ projected)[1][:, -TOPICS - 1 : -1]
    return vectors * TOPICS**0.5 / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)


def usage_vectors(terms: np.ndarray, offsets: np.ndarray, sites: np.ndarray, size: int) -> np.ndarray:
    """How common each term is, in all and at each site. Jargon and names are rare, or keep to one site."""
    names, numbers = np.unique(sites, return_inverse=True)
    places = terms * len(names) + np.repeat(numbers, np.diff(offsets))[:, None]
    counts = np.bincount(places.ravel(), minlength=size * len(names)).reshape(size, -1)
    totals = counts.sum(axis=1, keepdims=True) + 1
    leanings = np.log((counts + 1) / (totals * counts.sum(axis=0) / counts.sum() + 1))
    vectors = np.column_stack([np.log(totals), leanings, leanings.min(axis=1), leanings.std(axis=1)])
    return USAGE_GAIN * (vectors - vectors.mean(axis=0)) / (vectors.std(axis=0) + 1e-9)


def pretrained_vectors(model: str, words: list[str]) -> np.ndarray:
    """The mean input embedding of each word's pieces, along its principal components."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    table = AutoModel.from_pretrained(model).get_input_embeddings().weight.detach()
    space = tokenizer.get_vocab().get("▁")
    pieces = tokenizer(words, add_special_tokens=False)["input_ids"]
    vectors = torch.stack([table[[at for at in word if at != space] or [0]].mean(0) for word in pieces])
    vectors -= vectors.mean(0)
    vectors = vectors @ torch.linalg.eigh(vectors.T @ vectors)[1][:, -PRETRAINED_WIDTH:]
    return (vectors / vectors.std()).numpy()
