"""Let people accept, reject and edit what the stages made of a project's rows."""

from caifeng.pipeline.review.catalogue import Query
from caifeng.pipeline.review.decisions import Decision
from caifeng.pipeline.review.review import Review

__all__ = ["Decision", "Query", "Review"]
