"""Write the curated sentences that neither the writer nor the judge has seen, for benchmarks/pairs.py.

python -m training.judge.held_out DATA_FOLDER OUTPUT.parquet
"""

import sys
from pathlib import Path

from training.judge.labels import TEST, curated, read_sentences

if __name__ == "__main__":
    sentences = read_sentences(Path(sys.argv[1]))
    curated(sentences[sentences.key.str.startswith(TEST)])[["text", "kind"]].to_parquet(sys.argv[2])
