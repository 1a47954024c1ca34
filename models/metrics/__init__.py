"""Figures for replies, retrievers and raters."""

from caifeng.models.metrics.evaluator import Evaluator, differences

__all__ = ["Evaluator", "differences"]
