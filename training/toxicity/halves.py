"""Train the two halves of the shipped classifier, and pack them as the filter reads them."""

import math
from collections.abc import Iterator

import augment
import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from scipy import sparse
from torch import nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from caifeng.filters.codepoints import CodePoints
from caifeng.filters.toxicity import lexicon
from caifeng.filters.toxicity.classifier import CHANNELS, HIDDEN, PIECE, SHAPES, TAG_TAPS, TAPS, VOCABULARY
from caifeng.filters.toxicity.folding import fold
from caifeng.filters.toxicity.retrain import ngram_matrix
from caifeng.logistic import fit_logistic

BERT = "google-bert/bert-base-chinese"
WIDTH = SHAPES["embeddings"][1]


def folded(rows: pd.DataFrame) -> CodePoints:
    return fold(pa.array(rows.text.str[:PIECE].tolist()))[0]


def batches(sizes: np.ndarray, tokens: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Row numbers in shuffled batches of about `tokens` characters, with rows of like length together."""
    order = np.argsort(sizes * rng.uniform(0.9, 1.1, len(sizes)))
    groups = np.split(order, np.flatnonzero(np.diff(np.cumsum(sizes[order] + 4) // tokens)) + 1)
    return (groups[at] for at in rng.permutation(len(groups)))


def padded(values: np.ndarray, offsets: np.ndarray, rows: np.ndarray) -> torch.Tensor:
    places = offsets[rows, None] + np.arange(max(1, (offsets[rows + 1] - offsets[rows]).max()))
    inside = places < offsets[rows + 1, None]
    return torch.from_numpy(np.where(inside, values[places * inside], 0)).long()


class Network(nn.Module):
    def __init__(self, chars: list[str]) -> None:
        super().__init__()
        tokenizer = AutoTokenizer.from_pretrained(BERT)
        known = AutoModel.from_pretrained(BERT).get_input_embeddings().weight.detach()
        known = known[tokenizer.convert_tokens_to_ids(["[PAD]", "[UNK]", *chars])]
        vectors, _, _ = torch.pca_lowrank(known, WIDTH, niter=8)
        self.own = nn.Parameter(vectors / vectors.std() * 0.3)
        # Homophones share part of their embedding.
        sounds, _ = pd.factorize(np.array(["", "", *map(augment.sound, chars)]))
        self.sounds = torch.from_numpy(sounds)
        self.shared = nn.Parameter(torch.zeros(sounds.max() + 1, WIDTH))
        self.taps = nn.Linear(TAPS * WIDTH, CHANNELS)
        self.tag_taps = nn.Parameter(torch.randn(TAG_TAPS * len(lexicon.Tag), CHANNELS) * 0.1)
        self.hidden = nn.Linear(CHANNELS + 1, HIDDEN)
        self.output = nn.Linear(HIDDEN, 1)

    def embeddings(self) -> torch.Tensor:
        return self.own + self.shared[self.sounds]

    def forward(self, tokens: torch.Tensor, tags: torch.Tensor) -> torch.Tensor:
        size, inside = tokens.shape[1], tokens > 0
        tokens = tokens.masked_fill(inside & (torch.rand(tokens.shape) < 0.05), 1)
        chars = functional.embedding(
            functional.pad(tokens, (2, 2)), self.embeddings()
        )  # (batch, time + 4, width)
        chars = chars * (torch.rand(len(chars), 1, WIDTH) > 0.15) / 0.85
        marks = functional.one_hot(functional.pad(tags, (2, 2)), len(lexicon.Tag)).float()
        windows = [chars[:, at : at + size] for at in range(TAPS)] + [
            marks[:, at : at + size] for at in (0, 2, 4)
        ]
        weights = torch.cat([self.taps.weight, self.tag_taps.T], 1)
        with torch.autocast("cpu", torch.bfloat16):
            channels = functional.linear(torch.cat(windows, 2), weights)  # (batch, time, channels)
        pooled = (channels - 100 * ~inside[..., None]).max(1).values.float() + self.taps.bias
        features = torch.cat([functional.dropout(pooled.relu(), 0.15), inside.sum(1, True).log1p()], 1)
        return self.output(self.hidden(features).relu())[:, 0]


def train_network(rows: pd.DataFrame, epochs: int) -> dict[str, np.ndarray]:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    text = folded(rows)
    tags, _ = lexicon.bundled().find(text)
    codes = np.minimum(text.codes, 0xFFFF)
    common = np.argsort(-np.bincount(codes, minlength=0x10000)[:0xFFFF], kind="stable")[: VOCABULARY - 2]
    token_of = np.ones(0x10000, np.uint16)
    token_of[common] = np.arange(2, VOCABULARY)
    tokens = token_of[codes].astype(np.int32)
    network = Network([chr(code) for code in common])
    average = torch.optim.swa_utils.AveragedModel(
        network, multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn(0.99)
    )
    optimizer = torch.optim.AdamW(network.parameters(), 3e-3, weight_decay=0.05, fused=True)
    labels, weights = (torch.tensor(rows[name].to_numpy(np.float32)) for name in ("label", "weight"))
    steps = [batch for _ in range(epochs) for batch in batches(np.diff(text.offsets), 6000, rng)]
    for step, batch in enumerate(steps):
        optimizer.param_groups[0]["lr"] = 4e-3 * min(
            (step + 1) / 100, 0.55 + 0.45 * math.cos(math.pi * step / len(steps))
        )
        logits = network(padded(tokens, text.offsets, batch), padded(tags, text.offsets, batch))
        loss = functional.binary_cross_entropy_with_logits(
            logits, labels[batch], weights[batch], reduction="sum"
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 4 == 0:
            average.update_parameters(network)
    return {"tokens": token_of} | arrays(average.module)


def arrays(network: Network) -> dict[str, np.ndarray]:
    tensors = {
        "embeddings": network.embeddings(),
        "taps": network.taps.weight.view(CHANNELS, TAPS, WIDTH).permute(2, 1, 0).flatten(1),
        "tag_taps": network.tag_taps.view(TAG_TAPS, -1, CHANNELS).transpose(0, 1).flatten(1),
        "channel_bias": network.taps.bias,
        "hidden": network.hidden.weight.T,
        "hidden_bias": network.hidden.bias,
        "output": network.output.weight[0],
        "bias": network.output.bias,
    }
    return {name: tensor.detach().numpy() for name, tensor in tensors.items()}


def train_ngrams(rows: pd.DataFrame, penalty: float) -> tuple[np.ndarray, float]:
    """The weights and bias of a logistic regression on n-grams scaled by their naive Bayes ratio."""
    features = ngram_matrix(folded(rows))
    labels, weights = rows.label.to_numpy(), rows.weight.to_numpy()
    toxic, harmless = (1 + (weights * share) @ (features > 0) for share in (labels, 1 - labels))
    ratio = np.abs(np.log(toxic / toxic.sum() * harmless.sum() / harmless)) ** 0.5
    # Frequent n-grams are scaled down too, which lets the optimiser settle in few steps.
    ratio = (ratio / np.maximum(1, (toxic + harmless) / 2000) ** 0.5).astype(np.float32)
    features.data *= ratio[features.indices]
    features = sparse.hstack([features, np.full((len(rows), 1), 0.1, np.float32)], "csr")
    fitted = fit_logistic(features, labels, penalty=penalty, weights=weights, start=-2.0)
    return fitted[:-1] * ratio, fitted[-1] * 0.1 - 2


def pack(
    network: dict[str, np.ndarray], ngrams: tuple[np.ndarray, float], share: float, shift: float
) -> dict[str, np.ndarray]:
    """Average the two halves' log-odds, with `share` for the network, and add `shift`."""
    mixed = network | {
        "ngrams": ngrams[0] * (1 - share),
        "output": network["output"] * share,
        "bias": network["bias"] * share + ngrams[1] * (1 - share) + shift,
    }
    return {
        name: np.ascontiguousarray(array, np.uint16 if name == "tokens" else np.float16)
        for name, array in mixed.items()
    }
