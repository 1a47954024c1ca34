"""What a user can set, and caifeng.toml."""

from caifeng.pipeline.settings.settings import Settings, build, template

__all__ = ["Settings", "build", "template"]
