"""Files become batches. The same bytes, read with other options, replace the batch that they gave before."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from caifeng import CaifengError
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.readers import Reading, ReadOptions, open_inputs
from caifeng.pipeline.schema import KINDS, Chunk
from caifeng.pipeline.storage.batches import Batch, Offer
from caifeng.pipeline.storage.parts import read_part
from caifeng.pipeline.storage.signatures import sign
from caifeng.pipeline.storage.store import Store


def import_files(
    store: Store, progress: Progress, paths: Sequence[Path], options: ReadOptions
) -> list[Batch]:
    """The batches that were added or replaced. If any file cannot be read, nothing changes."""
    existing, shown = store.batches(), []

    def offers() -> Iterator[Offer]:
        for path in paths:
            for reading in open_inputs([path], options):
                shown.append(reading.path_shown)
                progress.note(f"{reading.path_shown}: {reading.note}")
                yield _offer(store, existing, path, reading, options, progress)

    added = store.add_batches(offers())
    for name, batch in zip(shown, added, strict=True):
        if batch is None:
            progress.note(f"{name}: nothing new, so nothing was added")
            continue
        aside = f", {sum(batch.broken.values()):,} set aside" if batch.broken else ""
        again = ", in place of those read from it before" if batch.number <= len(existing) else ""
        progress.note(f"{name}: batch {batch.number}, {batch.rows:,} rows{aside}{again}")
    return [batch for batch in added if batch]


def counted(reading: Reading, progress: Progress) -> Iterator[Chunk]:
    """The file's chunks, with a progress bar."""
    with progress.task(reading.path_shown, reading.size) as advance:
        for chunk in reading.chunks:
            yield chunk
            advance(len(chunk.rows) + len(chunk.broken))


def _offer(
    store: Store,
    existing: list[Batch],
    path: Path,
    reading: Reading,
    options: ReadOptions,
    progress: Progress,
) -> Offer:
    digest = sign(reading.digest, options.kind, reading.note, options.source, options.keep_columns)
    group = sign(options.source or (path.resolve() if path.is_dir() else digest))
    batch = Batch(0, reading.name, digest, imported=True, content=reading.digest, group=group)
    chunks = counted(reading, progress)
    earlier = next((one for one in existing if one.content == reading.digest), None)
    if not earlier and (of_format_1 := [one for one in existing if one.imported and not one.content]):
        held = list(chunks)
        earlier, chunks = _same_file(store, of_format_1, path, reading, held), iter(held)
    return Offer(replace(batch, number=earlier.number) if earlier else batch, chunks)


def _same_file(
    store: Store, batches: list[Batch], path: Path, reading: Reading, chunks: list[Chunk]
) -> Batch | None:
    """Format 1 has no digest of the bytes alone: its digest also covers the kind and the reader's note."""
    notes = {reading.note}
    if path.is_file():
        with suppress(CaifengError):
            notes |= {unaided.note for unaided in open_inputs([path], ReadOptions())}
    digests = {sign(reading.digest, kind, note) for kind in KINDS for note in notes}
    texts = pa.chunked_array([piece for chunk in chunks for piece in chunk.rows["text"].chunks], pa.string())
    for batch in batches:
        if batch.digest in digests:
            return batch
        same_name = Path(batch.former_source or batch.source).name == Path(reading.path_shown).name
        if same_name and batch.rows == len(texts):
            store.verify([batch])
            stored = pa.concat_tables(read_part(store.folder(batch) / name, ["text"]) for name in batch.parts)
            if stored["text"] == texts:
                return batch
    return None
