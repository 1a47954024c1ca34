"""The names in a project folder."""

FILE = "caifeng.toml"
MARKER, INDEX, LOCK, SCRATCH = "store.json", "_batch.json", ".caifeng.lock", ".scratch"
RAW, KEPT, REJECTED, CACHE, CRAWL = "raw", "stages", "rejected", "cache", "crawl"
CONTEXTS = f"{CACHE}/contexts"
PACE = f"{CACHE}/pace.json"  # how long each generator took in a preview
PREVIEWED = f"{CACHE}/previewed.json"
EXPORT, REPORT, RUNS = "export", "report.html", "runs.jsonl"
VERDICTS, VERDICTS_LOCK = "caifeng-verdicts.jsonl", ".caifeng-verdicts.lock"
# caifeng replaces and deletes what has these names, so they must be its own.
OWNED = (RAW, KEPT, REJECTED, CACHE, CRAWL, EXPORT, REPORT, RUNS, SCRATCH)
