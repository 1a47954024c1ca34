import shutil
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from caifeng.pipeline import Project, Review
from caifeng.pipeline.review.server import ReviewServer

# They follow the twelve good sentences, as rows 1-13 to 1-16.
DROPPED = [
    ("今天的晚霞真的特别好看啊!", 20),  # a duplicate of 1-1
    ("我也好想去海边", 50),  # too short
    ("有空的话打我电话13812345678一起吃饭", 50),  # a phone number
    ("下雨天最適合在家裡聽歌了[哈哈]", 0),  # no likes
]


@pytest.fixture(scope="session")
def finished(tmp_path_factory, sentences, any_context):
    folder = tmp_path_factory.mktemp("reviewed")
    texts, likes = zip(*[(text, 99) for text in sentences], *DROPPED, strict=True)
    pq.write_table(pa.table({"text": texts, "likes": likes}), folder / "rows.parquet")
    (folder / "p").mkdir()
    # With default decoding, a sentence may get only one candidate.
    settings = f"{any_context}\ncandidates = 4\n[quality]\nthreshold = 0.0\n"
    (folder / "p/caifeng.toml").write_text(settings, "utf-8")
    Project(folder / "p").run([folder / "rows.parquet"])
    return folder


@pytest.fixture
def project(finished, tmp_path):
    """A project that has run, with its input beside it."""
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    return Project(tmp_path / "p")


@pytest.fixture
def review(project):
    return Review(project)


@pytest.fixture
def paired(review):
    """The rows that have a pair, by id."""
    return sorted(review.rows(), key=lambda row: int(row["id"].split("-")[1]))


@pytest.fixture
def export(project, exported):
    """Export without writing contexts. It gives the funnel, the sentences and the pairs, each by name."""

    def run(generate=False):
        funnel = project.update(generate=generate)
        for tally in funnel.values():
            assert tally.read + tally.pieces == tally.kept + tally.rejected
        sentences = {row["id"]: row["text"] for row in exported(project.root)}
        return funnel, sentences, {row["id"]: row for row in exported(project.root, "pairs")}

    return run


@pytest.fixture
def serve():
    servers = []

    def start(review):
        servers.append(server := ReviewServer(review))
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
