"""What a user may say about the files to read."""

import codecs
from dataclasses import dataclass, field

from caifeng.pipeline import schema
from caifeng.pipeline.schema import KINDS, Kind

FORMATS = (
    *("csv", "tsv", "json", "jsonl", "text", "parquet", "arrow", "excel", "sqlite"),
    *("danmaku", "kindle", "weread", "markdown", "epub"),
)
KEPT_COLUMNS = "kept_columns"  # in the output of a stand-alone stage, it lists the columns that were named
OWN_COLUMNS = frozenset(
    {*schema.PAIR.names, "quality", "twin", "reason", "detail", "stage", "messages", KEPT_COLUMNS}
)
NO_LIKES = "none"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read files. Whatever is left unset is found from each file."""

    kind: Kind | None = field(
        default=None,
        metadata={"help": "comment, saying or highlight; comment unless the format says otherwise."},
    )
    text_column: str | None = field(
        default=None, metadata={"help": "The column that holds the text: its name, or its number from 0."}
    )
    likes_column: str | None = field(
        default=None,
        metadata={"help": "The column that holds the likes: its name, its number from 0, or none."},
    )
    table: str | None = field(
        default=None, metadata={"help": "The table of a SQLite database, or the sheet of a workbook."}
    )
    format: str | None = field(default=None, metadata={"help": f"One of {', '.join(FORMATS)}."})
    encoding: str | None = field(
        default=None, metadata={"help": "The encoding of text files, such as utf-8, gb18030 or big5."}
    )
    source: str | None = field(
        default=None, metadata={"help": "The source to give these rows; else the file's or folder's name."}
    )
    keep_columns: tuple[str, ...] = field(
        default=(),
        metadata={"flag": "--keep-column", "help": "A column to carry to the export. Repeat it for more."},
    )

    def __post_init__(self) -> None:
        names = [self.keep_columns] if isinstance(self.keep_columns, str) else self.keep_columns
        object.__setattr__(self, "keep_columns", tuple(dict.fromkeys(names)))
        for name in self.keep_columns:
            if name in OWN_COLUMNS:
                raise ValueError(f"{name} is one of caifeng's own columns. Rename yours in order to keep it")
        if self.source is not None and not (self.source.strip() and self.source.isprintable()):
            raise ValueError(f"source must be a name in printable characters, not {self.source!r}")
        if self.kind not in (None, *KINDS):
            raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {self.kind!r}")
        if self.format not in (None, *FORMATS):
            raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {self.format!r}")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise ValueError(f"encoding {self.encoding!r} is unknown; try utf-8, gb18030 or big5") from None
