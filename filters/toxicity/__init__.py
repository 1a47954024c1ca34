"""Find insults and discrimination."""

from caifeng.filters.toxicity.filter import Toxicity

__all__ = ["Toxicity"]
