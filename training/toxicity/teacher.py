"""The lower half of bert-base-chinese, tuned to label rows that nobody labelled.

It has two outputs: one learns our labelling rule, the other the labels of COLD and SWSR, which also count
much talk about discrimination as offensive.
"""

import numpy as np
import pandas as pd
import torch
from student import BERT, batches, folded, padded
from torch.nn import functional
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from caifeng.filters.codepoints import CodePoints

LAYERS = 6
MOST_TOKENS = 80


def encode(rows: pd.DataFrame) -> CodePoints:
    texts = folded(rows).to_arrow().to_pylist()
    tokens = AutoTokenizer.from_pretrained(BERT)(texts, truncation=True, max_length=MOST_TOKENS)["input_ids"]
    return CodePoints(np.concatenate(tokens), np.cumsum([0, *map(len, tokens)]))


def forward(model: torch.nn.Module, text: CodePoints, batch: np.ndarray) -> torch.Tensor:
    tokens = padded(*text, batch)
    inside = tokens > 0
    with torch.autocast("cpu", torch.bfloat16):
        states = model.bert(tokens, attention_mask=inside).last_hidden_state  # (batch, time, width)
        return model.classifier((states * inside[..., None]).sum(1) / inside.sum(1, True)).float()


def untrained() -> torch.nn.Module:
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(
        BERT, num_hidden_layers=LAYERS, hidden_dropout_prob=0, attention_probs_dropout_prob=0
    )
    model.bert.pooler = None
    model.bert.embeddings.requires_grad_(False)
    model.bert.encoder.layer[0].requires_grad_(False)
    return model


def train(rounds: list[pd.DataFrame]) -> torch.nn.Module:
    """One pass over each frame in turn. `label` is for the first output and `given` for the second."""
    model, rng = untrained().train(), np.random.default_rng(0)
    rows = pd.concat(rounds)
    text, targets = encode(rows), torch.tensor(rows[["label", "given"]].to_numpy(np.float32))
    numbers = np.split(np.arange(len(rows)), np.cumsum([len(part) for part in rounds[:-1]]))
    steps = [part[batch] for part in numbers for batch in batches(np.diff(text.offsets)[part], 1400, rng)]
    groups = [{"params": model.bert.parameters()}, {"params": model.classifier.parameters()}]
    optimizer = torch.optim.AdamW(groups, fused=True)
    for step, batch in enumerate(steps):
        for group, rate in zip(optimizer.param_groups, (1e-4, 5e-4), strict=True):
            group["lr"] = rate * min((step + 1) / 60, 1 - step / len(steps))
        wanted = targets[batch]
        logits = forward(model, text, batch)
        loss = functional.binary_cross_entropy_with_logits(logits, wanted.nan_to_num(), ~wanted.isnan() * 1.0)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        if step % 50 == 0:
            print(f"teacher: step {step} of {len(steps)}", flush=True)
    return model


@torch.inference_mode()
def logits(model: torch.nn.Module, rows: pd.DataFrame) -> np.ndarray:
    """(rows, 2)"""
    model, text = model.eval().bfloat16(), encode(rows)
    found = np.zeros((len(rows), 2), np.float32)
    order = np.argsort(np.diff(text.offsets), kind="stable")
    for batch in np.array_split(order, -(-len(rows) // 48)):
        found[batch] = forward(model, text, batch).numpy()
    return found
