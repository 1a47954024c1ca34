"""The names in a project folder."""

FILE = "caifeng.toml"
MARKER, INDEX, LOCK, SCRATCH = "store.json", "_batch.json", ".caifeng.lock", ".scratch"
# caifeng replaces and deletes what has these names, so they must be its own.
OWNED = ("raw", "stages", "rejected", "cache", "crawl", "export", "report.html", "runs.jsonl", SCRATCH)
