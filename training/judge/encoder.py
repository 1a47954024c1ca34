"""MiniLM as a cross-encoder over `context, sentence`, with its vocabulary cut to Chinese."""

import json
import time
from collections import Counter

import numpy as np
import onnxruntime as ort
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from torch import nn
from torch.nn import functional as F

from caifeng.models.batches import padded
from caifeng.models.inference.judge import OUTPUTS
from caifeng.models.judge_folder import GRAPH, TOKENIZER
from caifeng.models.networks.graph import exported
from caifeng.models.networks.int8 import with_int8
from caifeng.models.train.trainer import cpu_has_bfloat16

START = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SPECIAL = ["<pad>", "<s>", "</s>", "<unk>"]  # padding is 0, as in `padded`
PIECES, MAX_PIECES = 14_000, 128
BATCH, POOL = 48, 40  # rows are sorted by length within a pool of batches


def cut_tokenizer(whole, texts, size=PIECES):
    """A tokenizer of the pieces that `texts` use most, and the place of each in the `whole` vocabulary."""
    scores = dict(json.loads(whole.to_str())["model"]["vocab"])

    def tokenizer_of(pieces):
        tokenizer = Tokenizer(models.Unigram([(piece, scores[piece]) for piece in pieces], 3))
        tokenizer.normalizer = normalizers.NFKC()
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never")
        return tokenizer

    every = tokenizer_of([*SPECIAL, *(piece for piece in scores if piece not in SPECIAL)])
    counts = Counter(piece for text in texts for piece in every.encode(text).tokens)
    counts.update("".join(texts))  # a word that is cut falls back on its characters
    used = [piece for piece, _ in counts.most_common() if piece in scores and piece not in SPECIAL]
    pieces = [*SPECIAL, *used][:size]
    tokenizer = tokenizer_of(pieces)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", pair="<s> $A </s> $B:1 </s>:1", special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    tokenizer.enable_truncation(MAX_PIECES)
    return tokenizer, [whole.token_to_id(piece) for piece in pieces]


class Layer(nn.Module):
    """A BERT layer with plain attention, since PyTorch's fused one has a slow backward pass on a CPU."""

    def __init__(self, bert):
        super().__init__()
        attention = bert.attention.self
        self.heads = attention.num_attention_heads
        self.attend = nn.Linear(attention.query.in_features, 3 * attention.query.out_features)
        for name in ("weight", "bias"):
            parts = [getattr(one, name) for one in (attention.query, attention.key, attention.value)]
            setattr(self.attend, name, nn.Parameter(torch.cat(parts)))
        self.merge, self.merged_norm = bert.attention.output.dense, bert.attention.output.LayerNorm
        self.widen, self.narrow, self.norm = bert.intermediate.dense, bert.output.dense, bert.output.LayerNorm

    def forward(self, x, mask):
        # Each is (batch, heads, time, size).
        query, key, value = self.attend(x).unflatten(-1, (3 * self.heads, -1)).transpose(1, 2).chunk(3, 1)
        weights = (query @ key.transpose(2, 3) * query.shape[-1] ** -0.5 + mask).softmax(-1)
        x = self.merged_norm(x + self.merge((weights @ value).transpose(1, 2).flatten(2)))
        return self.norm(x + self.narrow(F.gelu(self.widen(x))))


class CrossEncoder(nn.Module):
    """It gives log-odds: that a small model's pair is sensible, that its context is fluent, and that a
    large model's pair is sensible."""

    def __init__(self, bert, pieces):
        super().__init__()
        start = bert.embeddings
        embeddings = start.word_embeddings.weight[pieces].detach()  # not trained, so held in 8 bits
        self.register_buffer("scales", embeddings.abs().amax(1, keepdim=True) / 127)
        self.register_buffer("pieces", (embeddings / self.scales).round().to(torch.int8))
        self.places = nn.Parameter(start.position_embeddings.weight[:MAX_PIECES].clone())
        self.sides, self.norm = start.token_type_embeddings, start.LayerNorm
        self.layers = nn.ModuleList(map(Layer, bert.encoder.layer))
        self.head = nn.Linear(2 * self.pieces.shape[1], OUTPUTS)
        nn.init.zeros_(self.head.weight)

    def forward(self, tokens, sides):
        pieces = F.embedding(tokens, self.pieces).float() * F.embedding(tokens, self.scales)
        x = self.norm(pieces + self.places[: tokens.shape[1]] + self.sides(sides))
        mask = torch.where(tokens == 0, -1e4, 0.0)[:, None, None]
        for layer in self.layers:
            x = layer(x, mask)
        shares = torch.stack([(tokens > 0) & (sides == 0), sides == 1], 1).float()  # (batch, 2, time)
        means = (shares / shares.sum(2, keepdim=True)) @ x
        return self.head(means.flatten(1)[:, None])[:, 0]  # with three axes it exports as a MatMul


def batches(tokenizer, rows, random):
    """Row numbers, tokens and sides, in batches of about one length."""
    encoded = [tokenizer.encode(*pair) for pair in zip(rows.context, rows.text, strict=True)]
    order = random.permutation(len(rows))
    for start in range(0, len(rows), BATCH * POOL):
        pool = sorted(order[start : start + BATCH * POOL], key=lambda row: len(encoded[row]))
        for at in random.permutation(range(0, len(pool), BATCH)):
            some = pool[at : at + BATCH]
            tokens, sides = [encoded[row].ids for row in some], [encoded[row].type_ids for row in some]
            yield some, torch.from_numpy(padded(tokens)), torch.from_numpy(padded(sides))


def fit(network, tokenizer, rows, rate, last_rate, seed=0):
    """One pass. `rows` hold a target for each output, or NaN, and `known`: log-odds that add to the first."""
    targets = torch.tensor(rows.reindex(columns=["sensible", "fluent", "written"]).to_numpy(np.float32))
    known = F.pad(torch.tensor(rows.reindex(columns=["known"]).fillna(0).to_numpy(np.float32)), (0, 2))
    weights = targets.isfinite() * torch.tensor([1, 0.5, 0.5])
    learnt = [weight for weight in network.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(learnt, betas=(0.9, 0.98), fused=True)
    steps, losses = len(rows) / BATCH, []
    for step, (some, *inputs) in enumerate(batches(tokenizer, rows, np.random.default_rng(seed))):
        optimizer.param_groups[0]["lr"] = min(1, (step + 1) / 30) * np.interp(
            step, [0, steps], [rate, last_rate]
        )
        with torch.autocast("cpu", torch.bfloat16, cpu_has_bfloat16()):
            odds = network(*inputs).float() + known[some]
        loss = F.binary_cross_entropy_with_logits(odds, targets[some].nan_to_num(), weights[some])
        loss.backward()
        nn.utils.clip_grad_norm_(learnt, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(3 * loss.item())
        if step % 100 == 9:
            print(
                f"{step}/{steps:.0f}: loss {np.mean(losses[-100:]):.3f}, {time.process_time():.0f} s",
                flush=True,
            )


def save(network, tokenizer, folder):
    """Write the graph, with its weights rounded to 8-bit integers, and the tokenizer."""
    folder.mkdir(parents=True, exist_ok=True)
    example, free = torch.ones(2, 8, dtype=torch.int64), torch.export.Dim.DYNAMIC
    graph = exported(network, (example, example.clone()), ({0: free, 1: free},) * 2)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC  # it suits any processor
    options.optimized_model_filepath, options.log_severity_level = str(folder / GRAPH), 3
    ort.InferenceSession(with_int8(graph.SerializeToString()), options, ["CPUExecutionProvider"])
    tokenizer.save(str(folder / TOKENIZER), pretty=False)
