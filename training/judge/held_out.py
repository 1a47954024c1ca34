"""Write the curated sentences that the bundled model has not seen, for benchmarks/pairs.py.

python -m training.judge.held_out DATA_FOLDER OUTPUT.parquet
"""

import sys
from pathlib import Path

from training.dialogue.corpus import TEST, read_real, read_sentences

if __name__ == "__main__":
    data, output = map(Path, sys.argv[1:])
    rows = read_sentences(data)
    rows = rows[rows.curated & rows.key.str.startswith(TEST) & ~rows.text.isin(read_real(data).text)]
    rows[["text", "kind"]].to_parquet(output, index=False)
