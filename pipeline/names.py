"""What those who get the data are told of a model."""

import re
from pathlib import Path

# OWNER/NAME, as on the Hub. An owner with a dot or a colon may be a host, as in Ollama's long names.
HUB_NAME = re.compile(r"[\w-]+/[^/\\]+")


def public_name(model: Path | str) -> str:
    """A name on the Hub as it is, and of a path or a URL only the last part."""
    if isinstance(model, Path):
        return model.resolve().name
    return model if HUB_NAME.fullmatch(model) else re.split(r"[/\\]", model.rstrip("/\\"))[-1]
