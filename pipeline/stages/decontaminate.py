"""The decontaminate stage. It judges the sentences, and once there are pairs, their contexts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import pyarrow as pa

from caifeng import CaifengError
from caifeng.filters.clean import Clean
from caifeng.filters.verdicts import Verdicts
from caifeng.pipeline.readers import read_all_texts
from caifeng.pipeline.schema import column
from caifeng.pipeline.stages.clean import CLEAN
from caifeng.pipeline.stages.funnel import Judged
from caifeng.pipeline.stages.stage import Input, Setup, Stage
from caifeng.pipeline.storage.signatures import Code, sign, sign_fields


def _judge(name: str, parts: Sequence[Input], setup: Setup) -> Iterator[Judged]:
    forms, originals = _references(_files(setup), setup.settings.clean)
    for part in parts:
        rows = part.read()
        found = setup.settings.dedup.matches(column(rows, name), forms)
        matches = originals.take(pa.array(found, mask=found < 0))
        yield Judged.of(rows, Verdicts.from_masks(matches, contaminated=found >= 0))


def _files(setup: Setup) -> tuple[tuple[Path, int, int], ...]:
    """Each file with its size and time of change, so that one that is edited is read again."""
    files = setup.settings.decontaminate.files
    if missing := [path for path in files if not path.is_file()]:
        raise CaifengError(f"[decontaminate] names {missing[0]}, which is not a file. Mend its path.")
    return tuple((path.resolve(), path.stat().st_size, path.stat().st_mtime_ns) for path in files)


@lru_cache(1)
def _texts(files: tuple[tuple[Path, int, int], ...]) -> list[str]:
    return list(dict.fromkeys(text for path, *_ in files for text in read_all_texts(path)))


@lru_cache(1)
def _references(files: tuple[tuple[Path, int, int], ...], clean: Clean) -> tuple[pa.Array, pa.Array]:
    """The texts to compare with, as they stand and as `clean` leaves them, and each one's original."""
    originals = pa.array(_texts(files), pa.string())
    cleaned = clean.apply(originals).texts
    forms = dict(zip([*cleaned.to_pylist(), *_texts(files)], _texts(files) * 2, strict=True))
    return pa.array(forms.keys(), pa.string()), pa.array(forms.values(), pa.string())


def _signature(setup: Setup, _: Sequence[str]) -> object:
    return sign(_texts(_files(setup))), sign_fields(setup.settings.dedup), CLEAN.sign(setup, ())


DECONTAMINATE = Stage(
    name="decontaminate",
    judge=partial(_judge, "text"),
    code=Code(("filters.dedup", "pipeline.stages.decontaminate")),
    signature=_signature,
    enabled=lambda setup: bool(setup.settings.decontaminate.files),
    final=True,
    detail_label="match",
)
DECONTAMINATE_PAIRS = replace(
    DECONTAMINATE,
    name="decontaminate_pairs",
    table="decontaminate",
    judge=partial(_judge, "context"),
    pairs=True,
)
