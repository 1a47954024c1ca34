"""The sizes past which a file is refused, all far above real use."""

from caifeng import CaifengError

CELL_CHARS = 1_000_000
LINE_CHARS = 16_000_000
JSON_CHARS = 256_000_000  # a file that cannot be streamed, such as one object around all the rows
MARKDOWN_CHARS = 16_000_000
JSON_DEPTH = 100
SHEET_CELLS = 30_000_000
WORKBOOK_BYTES = 2_000_000_000
UNPACKED_BYTES = 256_000_000
UNPACKED_RATIO = 200

CHUNK_ROWS = 131_072
CHUNK_BYTES = 16_000_000


def long_cell(where: str) -> CaifengError:
    return CaifengError(f"{where} has a cell over the limit of {CELL_CHARS:,} characters. Cut or remove it.")


def check_unpacked(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(UNPACKED_BYTES, UNPACKED_RATIO * packed):
        raise CaifengError(
            f"{name} unpacks to over {UNPACKED_BYTES // 10**6} MB and {UNPACKED_RATIO} times its size, "
            "which is the limit. "
            "If you trust it, unpack it yourself, or save it as plain CSV or JSONL."
        )
