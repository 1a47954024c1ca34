"""A column of texts as flat arrays of code points, which is the form that kernels work on."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
import pyarrow as pa

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile at the first call, keep the result on disk, and run without the GIL.

    numba compiles again only when the kernel's own file changes. So a kernel must use only the kernels and
    constants of that file, and take everything else as an argument.
    """
    return cast(Function, numba.njit(cache=True, nogil=True)(function))


def pooled(size: int, dtype: Any) -> np.ndarray:
    """Like `np.empty`, but from Arrow's memory pool, whose reused pages are quicker than fresh ones."""
    return np.frombuffer(pa.allocate_buffer(size * np.dtype(dtype).itemsize), dtype)


class CodePoints(NamedTuple):
    """Row `i` is `codes[offsets[i] : offsets[i + 1]]`."""

    codes: np.ndarray  # int32
    offsets: np.ndarray  # int64

    @classmethod
    def of(cls, texts: pa.Array) -> "CodePoints":
        """Decode a string array that has no nulls."""
        data, starts = utf8_buffers(texts)
        codes = pooled(starts[-1] - starts[0], np.int32)
        offsets = np.zeros(len(starts), np.int64)
        _decode(data, starts, codes, offsets)
        return cls(codes[: offsets[-1]], offsets)

    def distinct(self) -> np.ndarray:
        seen = np.zeros(sys.maxunicode + 1, np.bool_)
        _mark(self.codes, seen)
        return np.flatnonzero(seen)

    def to_arrow(self) -> pa.Array:
        data = np.empty(4 * len(self.codes), np.uint8)
        starts = np.zeros(len(self.offsets), np.int64)
        _encode(self.codes, self.offsets, data, starts)
        buffers = pa.py_buffer(starts), pa.py_buffer(data[: starts[-1]])
        return pa.LargeStringArray.from_buffers(len(starts) - 1, *buffers).cast(pa.string())


def utf8_buffers(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of a string array, and where each row starts in them (int64, one more than the rows)."""
    texts = texts.cast(pa.large_string())
    _, starts, data = texts.buffers()
    views = (
        np.frombuffer(data or b"", np.uint8),
        np.frombuffer(starts, np.int64)[texts.offset : texts.offset + len(texts) + 1],
    )
    for view in views:
        view.flags.writeable = False  # numba would compile a second kernel for writable arrays
    return views


@kernel
def _code_at(data: np.ndarray, at: int) -> tuple[np.uint32, int]:
    """The code point whose UTF-8 starts at `at`, and where the next one starts."""
    # numba checks a signed index for wrap-around, which here would double the time.
    first = np.int64(data[np.uint64(at)])
    if first < 0x80:
        return np.uint32(first), at + 1
    code = first << 6 | data[np.uint64(at + 1)] & 0x3F
    if first < 0xE0:
        return np.uint32(code & 0x7FF), at + 2
    code = code << 6 | data[np.uint64(at + 2)] & 0x3F
    if first < 0xF0:
        return np.uint32(code & 0xFFFF), at + 3
    return np.uint32((code << 6 | data[np.uint64(at + 3)] & 0x3F) & 0x1FFFFF), at + 4


@kernel
def _decode(data: np.ndarray, starts: np.ndarray, codes: np.ndarray, offsets: np.ndarray) -> None:
    count = 0
    for row in range(len(starts) - 1):
        at, stop = starts[row], starts[row + 1]
        while at < stop:
            codes[np.uint64(count)], at = _code_at(data, at)
            count += 1
        offsets[row + 1] = count


@kernel
def _encode(codes: np.ndarray, offsets: np.ndarray, data: np.ndarray, starts: np.ndarray) -> None:
    at = 0
    for row in range(len(offsets) - 1):
        for code in codes[offsets[row] : offsets[row + 1]]:
            more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
            data[at] = (0xFF80 >> more) & 0xFF | code >> 6 * more if more else code
            for byte in range(1, more + 1):
                data[at + byte] = 0x80 | (code >> 6 * (more - byte)) & 0x3F
            at += more + 1
        starts[row + 1] = at


@kernel
def _mark(codes: np.ndarray, seen: np.ndarray) -> None:
    for code in codes:
        seen[code] = True
