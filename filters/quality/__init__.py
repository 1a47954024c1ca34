"""Keep sentences that a chat model could say."""

from caifeng.filters.quality.filter import REASONS, Quality

__all__ = ["REASONS", "Quality"]
