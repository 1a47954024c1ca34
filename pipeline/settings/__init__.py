"""What a user can set, and caifeng.toml."""

from caifeng.pipeline.settings.file import template
from caifeng.pipeline.settings.settings import Settings

__all__ = ["Settings", "template"]
