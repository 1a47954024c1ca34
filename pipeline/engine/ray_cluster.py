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
KNOCK_SECONDS = 10
# How HTTP/2 opens, and the type of the frame that a head node answers it with.
PREFACE, SETTINGS_FRAME = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x04"


class Node(NamedTuple):
    id: str
    address: str
    cpus: int
    gpus: int


class Cluster:
    """An address that nothing answers at is refused at once. Ray itself starts only when there is work."""

    def __init__(self, address: str) -> None:
        require("ray", "--ray", "ray")
        self.address = address
        self._host = None if address == AUTO else _knock(address)
        if address == AUTO:
            _knock_at_own()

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


def _knock_at_own() -> None:
    """At the head node that Ray would pick. One that has died may have left its address behind."""
    import ray
    from ray._private.services import get_ray_address_from_environment

    if ray.is_initialized():
        return
    try:
        address = get_ray_address_from_environment(AUTO, None)
    except ConnectionError:
        raise CaifengError(
            f"--ray {AUTO} finds no Ray cluster on this machine. Start or join one with `ray start`."
        ) from None
    if "://" not in address:  # $RAY_ADDRESS may name a Ray Client server, which is no head node
        _knock(address)


def _knock(address: str) -> str:
    """Gives the host. Ray would try a dead address, or its own dashboard's port, for many minutes."""
    host, port = None, None
    with suppress(ValueError):
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    if not (host and port) or "/" in address:
        raise CaifengError(f"{address!r} is not the address of a Ray head node. Give HOST:PORT, or {AUTO}.")
    try:
        with socket.create_connection((host, port), KNOCK_SECONDS) as line:
            if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
                line.sendall(PREFACE)
                if line.recv(4, socket.MSG_WAITALL)[3:] != SETTINGS_FRAME:
                    raise ConnectionError("another kind of server is there")
    except (OSError, UnicodeError) as error:
        raise CaifengError(
            f"no Ray cluster answers at {address}: {error}. Give the address that `ray start --head` printed."
        ) from None
    return host


def _node(entry: dict[str, Any]) -> Node:
    cpus, gpus = (int(entry["Resources"].get(name, 0)) for name in ("CPU", "GPU"))
    return Node(entry["NodeID"], entry["NodeManagerAddress"], cpus, gpus)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".: ")
