"""What a Ray worker is told of a run, and its checks that it would do the very same work."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from caifeng import CaifengError
from caifeng.pipeline.engine.plan import Plan
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.storage.signatures import sign
from caifeng.pipeline.storage.store import Store
from caifeng.pipeline.storage.verdicts import Verdict


def edition_reader() -> Callable[[], str]:
    """Ray sends a nested function by value, so this one runs even where caifeng is absent or older."""

    def edition() -> str:
        if not find_spec("caifeng"):
            return "no caifeng"
        digest = hashlib.sha256()
        for spec in filter(
            None, (find_spec(f"caifeng.{name}") for name in ("filters", "models", "pipeline"))
        ):
            for path in sorted(Path(str(spec.origin)).parent.rglob("*.py")):
                digest.update(path.read_bytes())
        return f"caifeng {import_module('caifeng').__version__} (code {digest.hexdigest()[:8]})"

    return edition


@dataclass(frozen=True)
class RayJob:
    token: Path  # a new folder in the project, which only the true folder has, and only while it is locked
    root: Path = field(compare=False)
    settings: Settings = field(compare=False)
    skip: list[str] = field(compare=False)
    verdicts: list[Verdict] = field(compare=False)  # as the run began: more may be given meanwhile
    edition: str = field(compare=False)
    signature: str = field(compare=False)

    @classmethod
    def of(cls, plan: Plan) -> Self:
        return cls(
            plan.store.new_scratch().absolute(),
            plan.store.root.absolute(),
            plan.settings.anchored(Path.cwd()),
            plan.skipped,
            plan.setup.reviewed.verdicts,
            edition_reader()(),
            _signature(plan),
        )

    def check_edition(self, node: str, edition: str) -> None:
        if edition != self.edition:
            raise CaifengError(
                f"the Ray node {node} has {edition}, but this is {self.edition}. "
                "Install the same on every node."
            )


@lru_cache(1)
def plan_on_worker(job: RayJob) -> Plan:
    """Every worker checks for itself, since a node may join in the middle of a run."""
    import ray

    node = ray.util.get_node_ip_address()
    job.check_edition(node, edition_reader()())
    if not os.access(job.token, os.W_OK):
        raise CaifengError(
            f"the Ray node {node} cannot see or write {job.root}. Mount the project at that path on every "
            "node, and run Ray as the same user."
        )
    try:
        plan = Plan(Store(job.root), job.settings, job.skip, verdicts=job.verdicts)
    except CaifengError as error:
        raise CaifengError(f"on the Ray node {node}, {error}") from None
    if _signature(plan) != job.signature:
        raise CaifengError(
            f"the Ray node {node} has other library versions or model files than this one. Install the same "
            "on every node, and keep models in the shared folder."
        )
    return plan


def _signature(plan: Plan) -> str:
    return sign([part.signatures for part in plan.parts])
