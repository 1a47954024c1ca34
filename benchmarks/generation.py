"""Time the writing of contexts against `transformers.generate`, on the same sentences and cores.

    python benchmarks/generation.py CORPUS.parquet [--sentences 1000] [--repeats 3] [--model FOLDER]

The sentences are a seeded sample of the corpus's `text` column, curated with the default settings. The
peer is a Llama with random weights and our width, depth, vocabulary, key heads and number of parameters.
It gets batches sorted by length, and the best of several batch sizes counts.

- Greedy: both sides write --length characters and an end token for each sentence.
- Default: the whole stage, from loading the model to ranking, cleaning and the toxicity filter. The peer only
  decodes, with beam 5, to the mean length of our contexts.
"""

import argparse
import itertools
import statistics
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
import transformers

from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.networks.network import HEAD
from caifeng.models.vocabulary import END, PAD, Direction
from caifeng.pipeline import Settings, curate
from caifeng.pipeline.settings.backtranslate import Backtranslate
from caifeng.pipeline.stages.backtranslate import BACKTRANSLATE
from caifeng.pipeline.stages.stage import Input, Setup
from caifeng.pipeline.stages.tasks import SAVED_TOGETHER
from caifeng.pipeline.threads import default_workers, in_order

WARM_UP = 8  # sentences


def sample(corpus, count):
    texts = pq.read_table(corpus, columns=["text"])
    order = np.random.default_rng(0).permutation(len(texts))
    kept = curate(texts.take(order[: 20 * count])).kept["text"].to_pylist()
    return sorted(kept[:count], key=len)


def pieces(texts, size):
    return [texts[at : at + size] for at in range(0, len(texts), size)]


def make_peer(folder):
    shape = folder.shape
    config = transformers.LlamaConfig(
        vocab_size=len(folder.vocabulary),
        hidden_size=shape.width,
        intermediate_size=shape.inner * 2 // 3 // 16 * 16,  # it has three matrices where we have two
        num_hidden_layers=shape.layers,
        num_attention_heads=shape.width // HEAD,
        num_key_value_heads=shape.width // HEAD if folder.is_bert else 1,
        tie_word_embeddings=True,
        pad_token_id=PAD,
        eos_token_id=END,
    )
    torch.manual_seed(0)
    return transformers.LlamaForCausalLM(config).eval()


@torch.inference_mode()
def peer_writes(peer, vocabulary, texts, batch, beams, length):
    for group in pieces(texts, batch):
        prompts = [torch.tensor(vocabulary.prompt(Direction.BACKWARD, text)) for text in group]
        tokens = torch.nn.utils.rnn.pad_sequence(prompts, True, PAD, "left")
        written = peer.generate(
            tokens,
            attention_mask=(tokens != PAD).long(),
            do_sample=False,
            num_beams=beams,
            min_new_tokens=length + 1,
            max_new_tokens=length + 1,
        )
        vocabulary.decode(written[:, tokens.shape[1] :].flatten().tolist())


def greedy(model, texts, length):
    how = Decoding(method="beam", candidates=1, min_chars=length, max_chars=length)
    groups = pieces(texts, SAVED_TOGETHER)
    written = in_order(lambda group: model.write(Direction.BACKWARD, group, how), groups)
    assert all(len(best.text) == length for [best] in itertools.chain.from_iterable(written))


def stage(path, texts):
    """The best context of each sentence, kept or not."""
    rows = pa.table({"text": texts})
    setup = Setup(Settings(backtranslate=Backtranslate(model=path)))
    [judged] = BACKTRANSLATE.judge([Input.of(rows)], setup)
    return judged.kept["context"].to_pylist() + judged.rejected["context"].to_pylist()


def rates(work, texts, repeats):
    """Sentences a second, and a CPU second: the medians."""
    work(texts[:WARM_UP])
    taken = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work(texts)
        taken.append((time.perf_counter() - wall, time.process_time() - cpu))
    return [len(texts) / statistics.median(seconds) for seconds in zip(*taken, strict=True)]


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--sentences", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--length", type=int, default=16)
    parser.add_argument("--batches", type=int, nargs="+", default=[32, 128], help="the peer's batch sizes")
    parser.add_argument("--model", type=Path, help="a Transformer from `caifeng train`")
    return parser.parse_args()


def main():
    args = arguments()
    if torch.cuda.is_available():
        raise SystemExit("This compares CPUs. Hide the GPU: CUDA_VISIBLE_DEVICES=''")
    torch.set_num_threads(default_workers())
    folder, texts = ModelFolder.open(args.model), sample(args.corpus, args.sentences)
    usual = round(statistics.mean(map(len, stage(args.model, texts[:: 1 + len(texts) // 200]))))
    model, peer = DialogueModel.quick(folder), make_peer(folder)
    size = sum(value.size for value in folder.weights().values())
    print(f"{len(texts):,} sentences, {default_workers()} threads, transformers {transformers.__version__}")
    print(f"Parameters: {size:,} in {folder.name}, {peer.num_parameters():,} in the peer\n")

    def measure(work):
        return rates(work, texts, args.repeats)

    def peer_rates(batch, beams, length):
        return *measure(lambda some: peer_writes(peer, folder.vocabulary, some, batch, beams, length)), batch

    print("| Sentences a second | caifeng | transformers | Its batch | Ratio | By CPU time |")
    print("| --- " * 6 + "|")
    for name, work, beams, length in [
        ("Greedy", lambda some: greedy(model, some, args.length), 1, args.length),
        ("Default with ranking, against beam 5", lambda some: stage(args.model, some), 5, usual),
    ]:
        ours, theirs = measure(work), max(peer_rates(batch, beams, length) for batch in args.batches)
        cells = f"{ours[0]:.0f} | {theirs[0]:.0f} | {theirs[2]} | {ours[0] / theirs[0]:.2f}"
        print(f"| {name}, {length} characters | {cells} | {ours[1] / theirs[1]:.2f} |")


if __name__ == "__main__":
    main()
