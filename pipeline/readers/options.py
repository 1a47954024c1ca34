"""What a user may say about the files to read."""

import codecs
from dataclasses import dataclass, field

from caifeng.pipeline.schema import KINDS, Kind

FORMATS = ("csv", "tsv", "json", "jsonl", "text", "parquet", "excel", "kindle", "weread")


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
        default=None, metadata={"help": "The column that holds the likes: its name, or its number from 0."}
    )
    format: str | None = field(default=None, metadata={"help": f"One of {', '.join(FORMATS)}."})
    encoding: str | None = field(
        default=None, metadata={"help": "The encoding of text files, such as utf-8, gb18030 or big5."}
    )

    def __post_init__(self) -> None:
        if self.kind not in (None, *KINDS):
            raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {self.kind!r}")
        if self.format not in (None, *FORMATS):
            raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {self.format!r}")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise ValueError(f"encoding {self.encoding!r} is unknown; try utf-8, gb18030 or big5") from None
