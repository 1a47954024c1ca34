"""The teacher: Chinese BERT, arranged so that one processor core can tune it."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from rich.progress import track
from sklearn.decomposition import PCA
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from caifeng.filters.scorer.folding import fold_letters
from caifeng.models.train.trainer import cpu_has_bfloat16
from training.scorer.batches import batches
from training.scorer.student import HINTS

MOST_TOKENS = 96
BATCH_TOKENS = 1100
RATE = 8e-5
QUICK = torch.bfloat16 if cpu_has_bfloat16() else torch.float32  # the type of weights that are not tuned


class Depth(NamedTuple):
    """The first `frozen` layers are not tuned. The rest see neighbours merged, which halves their work."""

    layers: int
    frozen: int


class Teacher(nn.Module):
    def __init__(self, classes: int, encoder: str, depth: Depth) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.tokenizer = AutoTokenizer.from_pretrained(encoder)
        bert = AutoModel.from_pretrained(encoder, attn_implementation="eager").eval()
        self.lower = nn.Sequential(bert.embeddings, *bert.encoder.layer[: depth.frozen])
        self.lower.requires_grad_(False).to(QUICK)
        self.upper = nn.Sequential(*bert.encoder.layer[depth.frozen : depth.layers])
        self.output = nn.Linear(bert.config.hidden_size, classes)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The logits and the mean state. The rows of a batch are equally long, so nothing is masked."""
        first, inner, last = self.lower(tokens).tensor_split([1, -1], 1)  # (batch, time, width)
        inner = functional.avg_pool1d(inner.mT, 2, ceil_mode=True).mT
        with torch.autocast("cpu", torch.bfloat16, cpu_has_bfloat16()):
            states = self.upper(torch.cat([first, inner, last], 1).to(self.output.weight.dtype)).mean(1)
            return self.output(states).float(), states

    def batched(self, texts: list[str]) -> list[tuple[np.ndarray, Tensor]]:
        folded = fold_letters(pa.array(texts, pa.string())).to_arrow().to_pylist()
        tokens = self.tokenizer(folded, truncation=True, max_length=MOST_TOKENS)["input_ids"]
        tokens = [row if len(row) > 2 else [row[0], self.tokenizer.unk_token_id, row[1]] for row in tokens]
        groups = batches(np.array([len(row) for row in tokens]), BATCH_TOKENS, np.random.default_rng(0))
        return [(rows, torch.tensor([tokens[row] for row in rows])) for rows in groups]


def tuned_teacher(encoder: str, depth: Depth, texts: list[str], targets: np.ndarray) -> Teacher:
    """A teacher after one pass over `targets`, which are (rows, classes) probabilities."""
    teacher = Teacher(targets.shape[1], encoder, depth)
    optimizer = torch.optim.AdamW(
        [*teacher.upper.parameters(), *teacher.output.parameters()], betas=(0.9, 0.98), fused=True
    )
    steps = teacher.batched(texts)
    for step, (rows, tokens) in enumerate(track(steps, "Tuning the teacher")):
        logits, _ = teacher(tokens)
        wanted = torch.tensor(targets[rows], dtype=torch.float32)
        (functional.cross_entropy(logits, wanted, reduction="sum") * len(steps) / len(texts)).backward()
        optimizer.param_groups[0]["lr"] = RATE * min((step + 1) / 40, 1 - step / len(steps))
        optimizer.step()
        optimizer.zero_grad()
    return teacher


@torch.inference_mode()
def ask(teacher: Teacher, rows: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """`rows` with the probability of each class, and the main directions of the last layer as hints."""
    quick = copy.deepcopy(teacher).to(QUICK)
    odds, states = (np.empty((len(rows), size), np.float32) for size in teacher.output.weight.shape)
    for places, tokens in track(teacher.batched(rows.text.tolist()), "Asking the teacher"):
        logits, state = quick(tokens)
        odds[places], states[places] = logits.softmax(1).numpy(), state.float().numpy()
    hints = PCA(len(HINTS), whiten=True, random_state=0).fit_transform(states)
    return rows.assign(**dict(zip([*classes, *HINTS], np.hstack([odds, hints]).T, strict=True)))
