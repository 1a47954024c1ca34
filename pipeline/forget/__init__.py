"""Remove batches, sources or texts from everything in a project.

One write records the request. Carrying it out can be repeated, and every command that changes the project
first finishes a recorded request. So it happens wholly or not at all.
"""

from caifeng.pipeline.forget.erase import finish
from caifeng.pipeline.forget.request import record

__all__ = ["finish", "record"]
