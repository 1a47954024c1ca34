"""`--ray`, on a real cluster of two nodes that binds and talks only to 127.0.0.1."""

import os
import secrets
import signal
import socket
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from caifeng import CaifengError
from caifeng.pipeline import Project
from caifeng.pipeline.engine.ray_cluster import Node
from caifeng.pipeline.engine.ray_runner import Actors
from caifeng.pipeline.progress import Progress

SETTINGS = "[backtranslate]\nmin_score = 0"
ENVIRONMENT = {
    # Without this, Ray swaps 127.0.0.1 for the address that routes to 8.8.8.8, and binds every interface.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_TOKEN": secrets.token_hex(),  # or Ray would keep one in the home folder
}
NODE = {
    "node_ip_address": "127.0.0.1",
    "include_dashboard": False,
    "include_log_monitor": False,
    "no_monitor": True,
    "resources": {"TPU": 0},  # a node with a TPU asks the cloud's metadata service about it
}


def free_port(*_, **__):
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture(scope="module")
def head():
    # The folder has a short path, since it holds Unix sockets.
    with (
        pytest.MonkeyPatch.context() as patch,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as logs,
    ):
        for name, value in (ENVIRONMENT | {"RAY_TMPDIR": logs}).items():
            patch.setenv(name, value)
        from ray._private import node, ray_constants
        from ray.cluster_utils import Cluster

        assert not ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported before its environment was set"
        # Even with the dashboard and usage reports off, this process asks cloud metadata addresses where it
        # is, and tells Ray's makers that reports are off. Nothing here needs it.
        patch.setattr(node.Node, "start_api_server", lambda *_, **__: None)
        patch.setattr(node.Node, "_get_unused_port", free_port)  # it would try ports on every interface
        cluster = Cluster(shutdown_at_exit=False)
        try:
            cluster.add_node(**NODE)
            yield cluster
        finally:
            cluster.shutdown()


@pytest.fixture
def cluster(head):
    if not head.worker_nodes:
        head.add_node(**NODE)
    return head


@pytest.fixture
def make(tmp_path, write_rows, sentences):
    """A project of four batches, with rows for every stage to drop."""
    dropped = [
        ("没什么人点赞的一条评论而已", 1),
        "转发微博",
        "太短了",
        "你这个脑残赶紧滚出去吧",
        sentences[0] + "！",
    ]
    files = [write_rows(f"{at}.parquet", [*sentences[at::4], *dropped]) for at in range(4)]

    def project(name, **options):
        Project(tmp_path / name).import_files(files)
        (tmp_path / name / "caifeng.toml").write_text(SETTINGS)
        return Project(tmp_path / name, **options)

    return project


def test_the_export_equals_the_local_one(cluster, make, caifeng, exported):
    local, spread = make("local"), make("spread")
    local.update()
    assert "Ray: 2 nodes, 2 CPUs" in caifeng("run", "-p", "spread", "--ray", cluster.address).stderr
    for name in ("sentences", "pairs"):
        assert exported(spread.root, name) == exported(local.root, name) != []
    assert spread.status() | {"batches": None} == local.status() | {"batches": None}
    assert "Ray:" not in caifeng("run", "-p", "spread", "--ray", cluster.address).stderr


def test_the_cluster_stays_on_this_machine(cluster):
    import psutil

    started = [one[0].process.pid for node in cluster.list_all_nodes() for one in node.all_processes.values()]
    processes = [each for one in map(psutil.Process, started) for each in (one, *one.children())]
    pids = {process.pid for process in processes}
    ends = [
        end for one in psutil.net_connections() if one.pid in pids for end in (one.laddr, one.raddr) if end
    ]
    assert {end.ip.removeprefix("::ffff:") for end in ends} == {"127.0.0.1"}
    assert "dashboard" not in cluster.head_node.all_processes


def test_a_folder_that_workers_cannot_see(cluster, make, tmp_path, monkeypatch):
    make("p")
    monkeypatch.chdir(tmp_path)
    # To each process, this path is its own working folder.
    with pytest.raises(CaifengError, match=r"node 127\.0\.0\.1 cannot see or write /proc/self/cwd/p\."):
        Project("/proc/self/cwd/p", ray=cluster.address).update()


def test_a_users_own_stage_runs_on_the_workers(cluster, make, dropped):
    root = make("p").root
    (root / "mine.py").write_text(
        "import os\ndef pid(rows): return [str(os.getpid())] + [None] * (len(rows) - 1)"
    )
    (root / "caifeng.toml").write_text('[stages.mine]\nfunction = "mine.py:pid"')
    project = Project(root, ray=cluster.address)
    project.update(["backtranslate"])
    pids = [row["reason"] for row in dropped(project, "mine")]
    assert len(pids) == 4
    assert str(os.getpid()) not in pids


def test_a_killed_worker_and_a_killed_node_change_nothing(cluster, make, tmp_path, exported, monkeypatch):
    task_killed = tmp_path / "task killed"

    def fatal(rows):
        if not task_killed.exists():  # the part is through five stages by now
            task_killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return [True] * len(rows)

    class KillingANode(Progress):
        @contextmanager
        def task(self, name, total):
            def advance(_):
                if name == "writing contexts" and cluster.worker_nodes:
                    cluster.remove_node(*cluster.worker_nodes, allow_graceful=False)

            yield advance

    monkeypatch.setattr("caifeng.pipeline.stages.tasks.SAVED_TOGETHER", 1)
    local = make("local")
    spread = make("spread", progress=KillingANode(), ray=cluster.address, stages=[fatal])
    assert spread.update()["backtranslate"] == local.update()["backtranslate"]
    assert task_killed.exists()
    assert not cluster.worker_nodes
    for name in ("sentences", "pairs"):
        assert exported(spread.root, name) == exported(local.root, name)


def test_another_version_on_a_node(head, make, tmp_path, monkeypatch):
    (tmp_path / "old/caifeng").mkdir(parents=True)
    (tmp_path / "old/caifeng/__init__.py").write_text('__version__ = "0.0.1"')
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path / "old"))
        node = head.add_node(**NODE)
    try:
        with pytest.raises(CaifengError, match=r"has caifeng 0\.0\.1 .* Install the same on every node"):
            make("p", ray=head.address).update()
    finally:
        head.remove_node(node)
    assert not list((tmp_path / "p").glob("stages/*/*"))


@pytest.mark.parametrize("address", ["local", "127.0.0.1", "127.0.0.1:port", "ray://127.0.0.1:10001", ""])
def test_what_is_no_address(tmp_path, address):
    with pytest.raises(CaifengError, match="Give HOST:PORT"):
        Project(tmp_path, ray=address)


def test_a_port_of_another_server(tmp_path):
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(CaifengError, match="another kind of server"):
            Project(tmp_path, ray=f"127.0.0.1:{server.server_port}")


@pytest.mark.parametrize("auto", [False, True])
def test_an_address_with_no_cluster_changes_nothing(tmp_path, caifeng, write_rows, sentences, auto):
    rows = write_rows("a.parquet", sentences)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        env = os.environ | ENVIRONMENT | {"RAY_ADDRESS": address}  # or auto might find a cluster of others
        done = caifeng("run", rows, "-p", "p", "--ray", "auto" if auto else address, fails=True, env=env)
    assert f"no Ray cluster answers at {address}" in done.stderr
    assert not (tmp_path / "p").exists()


def test_auto_joins_the_cluster_that_ray_finds(cluster, make, caifeng):
    make("p")
    env = os.environ | {"RAY_ADDRESS": cluster.address}
    assert "Ray: 2 nodes" in caifeng("likes", "-p", "p", "--ray", "auto", env=env).stderr


@pytest.mark.parametrize(
    ("gpus", "large", "actors"), [(0, False, (12, 1, 0)), (0, True, (2, 4, 0)), (2, True, (2, 1, 1))]
)
def test_actors_fill_the_cluster(gpus, large, actors):
    assert Actors.filling([Node("a", "", 4, 0), Node("b", "", 8, gpus)], large=large) == actors
