#!/usr/bin/env bash
# Train the bundled dialogue model: bundled.sh DIALOGUE_DATA_FOLDER WORK_FOLDER
# Then copy WORK_FOLDER/bundled to models/data/bundled.
set -euo pipefail
pairs=("$1"/{forum-train,weibo-train,kdconv,cped}.parquet)

# glibc otherwise hands large tensors back to the system at every step, which costs a quarter of the speed.
export OMP_NUM_THREADS=1 MALLOC_MMAP_THRESHOLD_=1000000000 MALLOC_TRIM_THRESHOLD_=4000000000

caifeng train "${pairs[@]}" -o "$2/first" --minutes 26 --cooldown 0 --embeddings google-bert/bert-base-chinese
caifeng train "${pairs[@]}" -o "$2/bundled" --minutes 74 --cooldown 0.9 --seed 1 --start "$2/first"
