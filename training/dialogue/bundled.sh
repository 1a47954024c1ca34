#!/usr/bin/env bash
# Train the bundled dialogue model: bundled.sh DATA_FOLDER WORK_FOLDER
# Then copy WORK_FOLDER/bundled to models/data/bundled.
set -euo pipefail
here=$(dirname "$0")

# glibc otherwise hands large tensors back to the system at every step, which costs a quarter of the speed.
export MALLOC_MMAP_THRESHOLD_=1000000000 MALLOC_TRIM_THRESHOLD_=4000000000

python "$here/corpus.py" "$1" "$2"
caifeng train "$2"/{forum,others}.parquet -o "$2/base" --system multi-task --sentences "$2/prose.parquet" \
    --sentence-share 0.2 --width 448 --layers 7 --inner 1408 --vocabulary 5120 \
    --steps 6457 --step-tokens 65536 --rate 0.015 --patience 1000
python "$here/tune.py" "$2" "$2/base" "$2/bundled"
