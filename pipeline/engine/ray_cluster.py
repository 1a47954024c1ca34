"""The connection to a Ray cluster that the user has started, and what its nodes have to offer."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from caifeng import CaifengError
from caifeng.extras import require
from caifeng.models.llm.options import LOOPBACK

AUTO = "auto"  # the cluster that this machine belongs to
CONNECT_SECONDS = 5


class Node(NamedTuple):
    id: str
    address: str
    cpus: int
    gpus: int


class Cluster:
    """An address that nothing answers at is refused at once. Ray itself starts only when there is work."""

    def __init__(self, address: str) -> None:
        require("ray", "--ray", "ray", "grpc")
        self.address = address
        head = os.environ.get("RAY_ADDRESS", AUTO) if address == AUTO else address
        # Ray finds its own head node, and $RAY_ADDRESS may name a Ray Client server, which is none.
        left_to_ray = address == AUTO and (head == AUTO or "://" in head)
        self._host = None if left_to_ray else _answering_host(head)

    @contextmanager
    def connected(self) -> Iterator[list[Node]]:
        """Yields the nodes that can take work. A connection that the process has already is left as it is."""
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        if self._host in LOOPBACK:  # or Ray swaps it for the address that routes to the internet
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        import ray

        if own := not ray.is_initialized():
            self._connect()
        try:
            nodes = [node for node in map(_node, filter(lambda n: n["Alive"], ray.nodes())) if node.cpus]
            if not nodes:
                raise CaifengError(f"the Ray cluster at {self.address} has no CPUs. Start a worker node.")
            yield nodes
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, CaifengError | OSError):
                raise error.cause from None
            raise
        except ray.exceptions.RayError as error:
            raise CaifengError(
                f"the Ray cluster at {self.address} keeps losing its workers: {_first_line(error)}. "
                "Check their memory and logs, and run again to carry on."
            ) from None
        finally:
            if own:
                ray.shutdown()

    def _connect(self) -> None:
        import ray

        try:
            ray.init(self.address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
            raise CaifengError(
                f"cannot join a Ray cluster at {self.address}: {_first_line(error)}. Give the address that "
                "`ray start --head` printed, and run caifeng on one of its nodes, with the same Ray."
            ) from None


def _answering_host(address: str) -> str:
    """Check that a head node answers. Ray would try a dead address, or its dashboard's, for many minutes."""
    import grpc

    host, port = None, None
    with suppress(ValueError):
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    if not (host and port) or "/" in address:
        raise CaifengError(f"{address!r} is not the address of a Ray head node. Give HOST:PORT, or {AUTO}.")
    try:
        socket.create_connection((host, port), CONNECT_SECONDS).close()
        if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
            with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
                grpc.channel_ready_future(channel).result(CONNECT_SECONDS)
    except (OSError, UnicodeError, grpc.FutureTimeoutError) as error:
        cause = str(error) or "another kind of server is there"
        raise CaifengError(
            f"no Ray cluster answers at {address}: {cause}. Give the address that `ray start --head` printed."
        ) from None
    return host


def _node(entry: dict[str, Any]) -> Node:
    cpus, gpus = (int(entry["Resources"].get(name, 0)) for name in ("CPU", "GPU"))
    return Node(entry["NodeID"], entry["NodeManagerAddress"], cpus, gpus)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".: ")
