"""Take forgotten batches and texts out of what crawls keep beside the raw rows."""

from collections.abc import Iterable

import pyarrow.parquet as pq

from caifeng.atomic import replacing
from caifeng.pipeline.crawl.folder import SourceFolder
from caifeng.pipeline.storage.parts import parquet_bytes
from caifeng.pipeline.storage.store import Store


def forget_crawled(store: Store, digests: Iterable[str]) -> None:
    """Empty the spools, then drop reply pairs: of the batches with these digests, or with forgotten text."""
    tombstones, gone = store.tombstones(), tuple(digest[:16] for digest in digests if digest)
    for folder in (SourceFolder(store.root, path.name) for path in store.root.glob("crawl/*/")):
        folder.settle(store)
        for path in folder.pairs.glob("*"):
            if path.name.startswith((".", *gone)):
                path.unlink()
                continue
            pairs = pq.read_table(path)
            if len(kept := tombstones.spare(pairs, ["context", "response"])) < len(pairs):
                with replacing(path, durable=True) as file:
                    file.write(parquet_bytes(kept))
