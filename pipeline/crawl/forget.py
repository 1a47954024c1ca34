"""Take forgotten batches and texts out of what crawls keep beside the raw rows."""

from collections.abc import Collection, Iterable

import pyarrow.parquet as pq

from caifeng.atomic import replacing
from caifeng.pipeline.crawl.folder import SourceFolder
from caifeng.pipeline.storage.layout import CRAWL
from caifeng.pipeline.storage.parts import parquet_bytes
from caifeng.pipeline.storage.store import Store


def forget_crawled(store: Store, sources: Collection[str], digests: Iterable[str]) -> None:
    """Reset these sources. Of the others, drop the reply pairs that came with the batches of these digests,
    or that hold a forgotten text.
    """
    tombstones, gone = store.tombstones(), tuple(digest[:16] for digest in digests if digest)
    for folder in (SourceFolder(store.root, path.name) for path in store.root.glob(f"{CRAWL}/*/")):
        if folder.name in sources:
            folder.forget()
        folder.commit_spool(store)
        for path in folder.pairs.glob("*"):
            if path.name.startswith((".", *gone)):
                path.unlink()
                continue
            pairs = pq.read_table(path)
            if len(kept := tombstones.without_forgotten(pairs, ["context", "response"])) < len(pairs):
                with replacing(path, durable=True) as file:
                    file.write(parquet_bytes(kept))
