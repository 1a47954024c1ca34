"""The runner, with the per-part stages as Ray tasks and the generator and judge as Ray actors."""

from collections import deque
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa

from caifeng import CaifengError
from caifeng.pipeline.engine.plan import Part, Plan
from caifeng.pipeline.engine.ray_cluster import Cluster, Node
from caifeng.pipeline.engine.ray_job import RayJob, edition_reader, plan_on_worker
from caifeng.pipeline.engine.runner import Runner
from caifeng.pipeline.stages.stage import Task

RETRIES = 3  # of work whose worker died


class Actors(NamedTuple):
    number: int
    cpus: int  # of each
    gpus: int

    @classmethod
    def filling(cls, nodes: list[Node], *, large: bool) -> "Actors":
        """One for each GPU, else for each CPU; but a node's CPUs share one copy of a `large` model."""
        if gpus := sum(min(node.gpus, node.cpus) for node in nodes):
            return cls(gpus, 1, 1)
        if large:
            return cls(len(nodes), min(node.cpus for node in nodes), 0)
        return cls(sum(node.cpus for node in nodes), 1, 0)


class ClusterRunner(Runner[Part]):
    """The stages that need all parts stay on this machine, but for the writing and judging of contexts."""

    plan: Plan

    def __init__(self, plan: Plan, cluster: Cluster, *, generate: bool = True) -> None:
        super().__init__(plan, generate=generate)
        self._cluster, self._stack = cluster, ExitStack()
        self.setup = replace(self.setup, run_elsewhere=self._on_actors)

    def run(self) -> None:
        with self._stack:
            super().run()

    @cached_property
    def _joined(self) -> tuple[list[Node], Any]:
        """The nodes, each checked, and the job in Ray's store."""
        nodes = self._stack.enter_context(self._cluster.connected())
        import ray

        job = RayJob.of(self.plan)
        for node, edition in zip(nodes, _on_each(nodes, edition_reader()), strict=True):
            job.check_edition(node.address, edition)
        stored = ray.put(job)
        _on_each(nodes, _check, stored)
        cpus, gpus = sum(node.cpus for node in nodes), sum(node.gpus for node in nodes)
        self.setup.progress.note(f"Ray: {len(nodes)} nodes, {cpus} CPUs, {gpus} GPUs")
        return nodes, stored

    def spread_row_stages(self, names: list[str], parts: list[Part]) -> Generator[object, None, None]:
        _, job = self._joined
        import ray

        task = ray.remote(num_cpus=1, max_retries=RETRIES, scheduling_strategy="SPREAD")(_run_row_stages)
        places = {part: at for at, part in enumerate(self.plan.parts)}
        running = deque(task.remote(job, names, places[part]) for part in parts)
        try:
            while running:
                yield ray.get(running.popleft())
        finally:
            for reference in running:
                ray.cancel(reference, force=True)
        self._find_written(names, parts)

    def _find_written(self, names: list[str], parts: list[Part]) -> None:
        """Find what the workers wrote, and check that it is whole."""
        plan = self.plan
        plan.find_parts()
        for stage in names:
            if not all(plan.is_done(stage, part) for part in parts):
                raise CaifengError(
                    f"{plan.kept[stage].folder} lacks parts that Ray's workers wrote. If the shared file "
                    "system is slow to show new files, run again to carry on."
                )

    def _on_actors(self, task: Task, groups: list[Any]) -> Generator[pa.Table, None, None]:
        nodes, job = self._joined
        import ray

        size = Actors.filling(nodes, large=task.large)
        # A call is tried for as long as its actor may come back: Ray is slow to give up on a lost node.
        retries = {"max_restarts": RETRIES, "max_task_retries": -1}
        kind = ray.remote(num_cpus=size.cpus, num_gpus=size.gpus, **retries)(_Model)
        actors = [kind.remote() for _ in range(min(size.number, len(groups)))]
        pool = ray.util.ActorPool(actors)
        try:
            for group in groups:
                pool.submit(lambda actor, rows: actor.work.remote(job, task, rows), group)
            while pool.has_next():
                yield pool.get_next_unordered()
                while idle := pool.pop_idle():  # an actor whose node was lost may need its place
                    ray.kill(idle)
        finally:
            for actor in actors:
                ray.kill(actor)


def _on_each(nodes: list[Node], function: Any, *args: Any) -> list[Any]:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    task = ray.remote(num_cpus=0)(function)
    places = (NodeAffinitySchedulingStrategy(node.id, soft=True) for node in nodes)
    return list(ray.get([task.options(scheduling_strategy=place).remote(*args) for place in places]))


# What follows runs on the workers.


def _check(job: RayJob) -> None:
    plan_on_worker(job)


def _run_row_stages(job: RayJob, names: list[str], at: int) -> None:
    plan = plan_on_worker(job)
    plan.find_parts()  # it may have been made before the stages that these follow had run
    Runner(plan).run_row_stages(names, [plan.parts[at]])


class _Model:
    _loaded: Any = None

    def work(self, job: RayJob, task: Task, group: Any) -> pa.Table:
        if not self._loaded:
            self._loaded = task.load(plan_on_worker(job).settings)
        return self._loaded(group)
