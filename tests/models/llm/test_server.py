"""Back-translation through a mock OpenAI-compatible server."""

import json
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from caifeng import CaifengError
from caifeng.models.llm import client
from caifeng.pipeline import Project, Settings, curate, generators
from caifeng.pipeline.explain import explain
from caifeng.pipeline.settings.backtranslate import Backtranslate

KEY = "sk-given-0123456789"
CONTEXTS = ["姥姥腌的酱菜你尝过没？", "陶艺课结业展你报名了吗", "听说隔壁琴行搬去郊区啦"]


def completion(content, finish="stop"):
    return 200, {"choices": [{"message": {"content": content}, "finish_reason": finish}]}


BROKEN_OFF = completion("中午去吃面怎么", "insufficient_system_resource")
NESTED = b"[" * 100_000 + b"]" * 100_000


def usual(body):
    contexts = [CONTEXTS[(body["seed"] + at) % 3] for at in range(body.get("n", 1))]
    return 200, {
        "choices": [{"message": {"content": f"<think>想想</think>\n甲：“{one}”"}} for one in contexts]
    }


def but_for(sentence, answer):
    return lambda body: answer if sentence in prompt_of(body) else usual(body)


def prompt_of(body):
    return body["messages"][0]["content"]


@pytest.fixture
def server(mock_server):
    mock_server.answer = usual
    return mock_server


@pytest.fixture
def project(tmp_path, server, write_rows, sentences):
    made = Project(tmp_path / "p")
    made.import_files([write_rows("a.parquet", sentences)])
    (made.root / "caifeng.toml").write_text(
        f'[backtranslate]\nserver = "{server.url}"\nmodel_name = "/models/big-chat"\n'
        "retries = 1\nmin_score = 0"
    )
    return Project(made.root)


def change(project, **values):
    project.settings = project.settings.changed("backtranslate", values)
    return project


def alone(server, texts, **values):
    options = Backtranslate(server=server.url, model_name="chat", **{"retries": 1, "min_score": 0} | values)
    skip = ["likes", "clean", "length", "toxicity", "quality", "dedup"]
    return curate(pa.table({"text": texts}), Settings(backtranslate=options), skip=skip)


def test_fluent_contexts_are_kept_and_credited(project, exported):
    project.update()
    pairs = exported(project.root, "pairs")
    assert len(pairs) == 12
    assert {pair["context"] for pair in pairs} <= set(CONTEXTS)
    assert {pair["model"] for pair in pairs} == {"big-chat"}
    assert "written by big-chat" in (project.root / "export/README.md").read_text("utf-8")


@pytest.mark.parametrize(
    "name", ["/intranet/chat", "../intranet/chat/", "C:\\intranet\\chat", "intranet.lan:5000/chat"]
)
def test_the_export_tells_of_no_host_or_path(project, server, exported, name):
    change(project, model_name=name, extra_body='{"user": "intranet"}', candidates=1).update()
    assert {pair["model"] for pair in exported(project.root, "pairs")} == {"chat"}
    for file in ("export/manifest.json", "export/README.md", "report.html"):
        assert not re.search(r"intranet|127\.0\.0\.1", (project.root / file).read_text("utf-8")), file


def test_requests_depend_on_the_sentence_and_seed_alone(server, sentences):
    def requests(texts, **values):
        server.bodies.clear()
        alone(server, texts, **values)
        return sorted(json.dumps(body) for body in server.bodies if sentences[0] in prompt_of(body))

    first = requests(sentences)
    assert [json.loads(body)["n"] for body in first] == [3]
    assert requests(sentences[:1], concurrency=1) == first
    assert not set(requests(sentences[:1], seed=1)) & set(first)


def test_nothing_is_asked_twice(project, server, sentences, exported, monkeypatch):
    project.update()
    chosen = {pair["response"]: pair["context"] for pair in exported(project.root, "pairs")}
    monkeypatch.setattr(generators, "writer", None)
    assert explain(sentences[0], project).pieces[0].context == chosen[sentences[0]]
    change(project, concurrency=1, timeout=5, server=server.url + "/")
    assert project.status()["export"]["current"]
    assert change(project, max_copied=0.3).update()["backtranslate"].kept == 12
    project.forget(texts=[sentences[0]])
    assert len(exported(project.root, "pairs")) == 11
    assert not any(sentences[0].encode() in path.read_bytes() for path in project.root.rglob("*.parquet"))
    for values in ({"model_name": "other"}, {"prompt": "{text}"}, {"extra_body": '{"top_k": 1}'}):
        assert change(Project(project.root), **values).status()["pending_parts"]["backtranslate"]


def test_a_forgotten_context_goes_and_is_not_kept_again(project, exported):
    def holds():
        tables = (pq.read_table(path).to_pylist() for path in project.root.rglob("*.parquet"))
        return "酱菜" in str(list(tables)) + (project.root / "report.html").read_text("utf-8")

    project.update()
    assert CONTEXTS[0] in {pair["context"] for pair in exported(project.root, "pairs")}
    project.forget(texts=[CONTEXTS[0]])
    assert {pair["context"] for pair in exported(project.root, "pairs")} == set(CONTEXTS[1:])
    assert not holds()
    assert "forgotten" in change(project, seed=1, candidates=1).update()["backtranslate"].reasons
    assert not holds()


def test_explain_asks_for_a_new_sentence_and_saves_nothing(project, server, snapshot):
    before = snapshot(project.root)
    assert explain("我觉得早睡早起比什么都重要", project).pieces[0].context in CONTEXTS
    assert (len(server.bodies), snapshot(project.root)) == (1, before)


def test_a_run_that_fails_keeps_its_answers(project, server, sentences):
    server.answer = but_for(sentences[5], (503, {}))
    with pytest.raises(CaifengError, match="answered 503"):
        change(project, concurrency=1).update()
    shorter = [text for text in sentences if len(text) < len(sentences[5])]  # they go first
    server.answer, server.bodies = usual, []
    assert project.update()["backtranslate"].kept == 12
    asked = {text for text in sentences for body in server.bodies if text in prompt_of(body)}
    assert shorter
    assert sentences[5] in asked
    assert asked.isdisjoint(shorter)


@pytest.mark.parametrize("refusal", [None, 400, 422])
def test_a_server_that_ignores_or_refuses_n_is_asked_for_each_candidate(server, sentences, refusal):
    server.answer = lambda body: (refusal, {}) if refusal and "n" in body else usual(body | {"n": 1})
    assert len(alone(server, sentences[:2], concurrency=1).kept) == 2
    for text in sentences[:2]:
        assert len({body["seed"] for body in server.bodies if text in prompt_of(body)}) == 3
    # A refusal of `n` costs one request and one check, once.
    assert len(server.bodies) == (8 if refusal else 6)


def test_a_moderated_sentence_does_not_turn_n_off(server, sentences):
    server.answer = but_for(sentences[0], (400, {}))
    result = alone(server, sentences[:2], concurrency=1)
    assert result.rejected["reason"].to_pylist() == ["refused"]
    assert [body.get("n") for body in server.bodies if sentences[1] in prompt_of(body)] == [3]


@pytest.mark.parametrize("answer", [(status, {}) for status in (400, 401, 403, 422, 451, 500)] + [BROKEN_OFF])
def test_a_fault_of_the_key_or_a_setting_is_no_verdict_on_a_sentence(project, server, answer):
    server.answer = lambda body: answer
    with pytest.raises(CaifengError, match=r"answered|broke off"):
        change(project, concurrency=1, retries=0).update()
    assert len(server.bodies) <= 6  # two each for the sentence and the two queued behind it
    server.answer = usual
    assert project.update()["backtranslate"].kept == 12


@pytest.mark.parametrize("fault", [(403, {}), (422, {}), (200, {}), BROKEN_OFF])
def test_one_failure_is_no_verdict_on_a_sentence(server, sentences, fault):
    faults = [fault]
    server.answer = lambda body: faults.pop() if faults else usual(body)
    assert len(alone(server, sentences[:1], retries=0, candidates=1).kept) == 1


def test_a_prompt_with_no_room_for_long_sentences_stops_the_run(server, sentences):
    server.answer = lambda body: (400, "too many tokens") if len(prompt_of(body)) > 13 else usual(body)
    with pytest.raises(CaifengError, match="too many tokens"):
        alone(server, sentences, prompt="{text}")


def test_the_default_retries_outlast_a_limit_per_minute():
    limited = client.TryAgain(CaifengError(), 429)
    assert sum(map(limited.pause, range(1, Backtranslate().retries + 1))) >= 2 * 60


def test_a_rate_limit_that_lets_others_pass_uses_up_no_retries(server, sentences):
    limited, turn = [], threading.Condition()

    def answer(body):
        with turn:
            if sentences[0] in prompt_of(body):
                if len(limited) == 3:
                    return usual(body)
                # The other thread is answered twice, so the client has seen one answer for certain.
                seen = len(server.bodies)
                turn.wait_for(lambda: len(server.bodies) >= seen + 2, 30)
                limited.append(body)
                return 429, {}
            turn.notify_all()
            return usual(body)

    server.answer = answer
    chat = client.ChatClient(server.url, Backtranslate(server=server.url, model_name="chat", retries=1))
    with ThreadPoolExecutor(1) as pool:
        starved, deadline = pool.submit(chat.complete, sentences[0], {"seed": 0}), time.monotonic() + 60
        while not starved.done() and time.monotonic() < deadline:
            chat.complete(sentences[1], {"seed": 0})
        chat.close()
    assert (len(starved.result()), len(limited)) == (1, 3)


def test_retry_after_is_obeyed_unless_it_is_very_long(server, sentences):
    times, faults = [], [(429, {}, ("retry-after", "0.3"))]
    server.answer = lambda body: times.append(time.monotonic()) or (faults.pop() if faults else usual(body))
    assert len(alone(server, sentences[:1]).kept) == 1
    assert times[1] - times[0] >= 0.3
    faults.append((429, {}, ("retry-after", "3600")))
    with pytest.raises(CaifengError, match="answered 429"):
        alone(server, sentences[:1])


def test_ctrl_c_waits_for_no_answer_or_retry(project, server):
    asked, over = threading.Semaphore(0), threading.Event()

    def answer(body):
        """The first request hangs, and the others are told to come back much later."""
        asked.release()
        if body is not server.bodies[0]:
            return 503, {}, ("retry-after", "500")
        over.wait(500)
        return None

    server.answer = answer
    command = [sys.executable, "-m", "caifeng", "run", "-p", project.root]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            assert all(asked.acquire(timeout=120) for _ in range(2))
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
            over.set()


def test_passing_faults_are_retried(server, sentences):
    faults = [(429, {}), (500, {}), None, BROKEN_OFF]
    server.answer = lambda body: faults.pop(0) if faults else usual(body)
    assert len(alone(server, sentences[:1], retries=4, candidates=1).kept) == 1
    assert server.bodies == server.bodies[:1] * 5


def test_concurrency_is_reached_and_not_passed(server, sentences):
    together, busy, most = threading.Barrier(3, timeout=30), [], []

    def answer(body):
        busy.append(body)
        most.append(len(busy))
        together.wait()
        busy.pop()
        return usual(body)

    server.answer = answer
    assert len(alone(server, sentences, concurrency=3, candidates=1).kept) == 12
    assert max(most) == 3


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (completion("你这个脑残赶紧滚出去"), "toxic"),
        (completion("Sure, here is a context."), "unclean"),
        (completion(None), "unclean"),
        (completion("家里做的饭菜好吃吗"), "parroting"),
        (completion("中午去吃面怎么", "length"), "unfinished"),
        (completion("抱歉，我无法完成这个请求。"), "off_task"),
        (completion("".join(CONTEXTS) + "我昨天路过那里还看见很多人"), "too_long"),
        (completion(None, "content_filter"), "refused"),
        (completion("中午去吃面怎么", "sensitive"), "refused"),
        *(
            ((status, {"error": {"message": "inappropriate"}}), "refused")
            for status in (400, 403, 422, 451, 500)
        ),
        ((200, {"choices": None, "base_resp": {"status_msg": "sensitive"}}), "refused"),
        (BROKEN_OFF, "unfinished"),
        (completion("中午去吃面怎么", "a_reason_of_next_year"), "unfinished"),
        (completion("这句话不适合作为回复"), "off_task"),
    ],
)
def test_bad_answers_are_rejected_with_a_reason(server, sentences, answer, reason):
    server.answer = but_for(sentences[3], answer)
    result = alone(server, sentences[2:4], candidates=1)
    assert (len(result.kept), result.rejected["reason"].to_pylist()) == (1, [reason])


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((400, {"error": {"message": "no max_tokens here"}}), r"400 \(no max_tokens here\).*extra_body"),
        ((401, {"error": {"message": f"bad key\n{KEY}"}}), r"\(bad key \*\*\*\).*CAIFENG_API_KEY"),
        ((404, "nothing"), "404.*/v1"),
        ((307, {}), "Redirects are not followed"),
        ((200, "<html>"), "no chat completion"),
        ((200, b'{"choices": ['), "no chat completion"),
        ((200, {"choices": []}), "no chat completion"),
        ((200, {"choices": [{"message": {"content": 5}}]}), "no chat completion"),
        (None, "cannot be reached"),
        pytest.param((200, NESTED), "no chat completion", id="nested"),
        pytest.param((400, NESTED), "answered 400", id="nested error"),
        ((401, b"\x1b[2Jwiped"), r"\(\[2Jwiped\)"),
    ],
)
def test_a_faulty_server_stops_the_run(server, sentences, monkeypatch, answer, message):
    monkeypatch.setenv("CAIFENG_API_KEY", KEY)
    server.answer = lambda body: answer
    with pytest.raises(CaifengError, match=message):
        alone(server, sentences[:1], retries=0)


def test_a_silent_server_times_out(server, sentences):
    over = threading.Event()
    server.answer = lambda body: over.wait(30) and None
    with pytest.raises(CaifengError, match="did not answer in time"):
        alone(server, sentences[:1], retries=0, timeout=0.05)
    over.set()


def test_a_dripping_answer_times_out(server, sentences):
    def drip():
        for _ in range(600):
            yield b" "
            time.sleep(0.05)
        yield json.dumps(completion(CONTEXTS[0])[1]).encode()

    server.answer = lambda body: (200, drip())
    with pytest.raises(CaifengError, match="did not answer in time"):
        alone(server, sentences[:1], retries=0, timeout=0.5, candidates=1)


def test_a_model_that_mostly_thinks_is_stopped_early(server):
    server.answer = lambda body: (
        usual(body) if len(server.bodies) % 10 == 1 else completion("<think>嗯", "length")
    )
    with pytest.raises(CaifengError, match=r'Raise max_tokens.*"type": "disabled".*"enable_thinking": false'):
        alone(server, [f"第{number}句话" for number in range(200)], candidates=1, concurrency=1)
    assert len(server.bodies) < 30


def test_nothing_of_the_environment_is_used_unasked(server, sentences, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: private")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/private")
    alone(server, sentences[:1])
    assert "private" not in str(server.headers)
    assert not any("authorization" in headers for headers in server.headers)


def test_a_proxy_is_not_used_for_this_machine(server, sentences, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("all_proxy", server.url.replace("http", "unknown"))
    assert len(alone(server, sentences[:1]).kept) == 1
    assert generators.writer(
        Backtranslate(server=server.url.replace("127.0.0.1", "0.0.0.0"), model_name="chat")
    )  # no request
    monkeypatch.setattr("caifeng.models.llm.client.LOOPBACK", ())
    with pytest.raises(CaifengError, match=r"proxy .* cannot be used"):
        alone(server, sentences[:1])


def test_the_key_goes_to_the_server_and_nowhere_else(project, server, caifeng, monkeypatch):
    monkeypatch.setenv("CAIFENG_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_LOG", "debug")
    server.answer = lambda body: usual(body) if "晚霞" in prompt_of(body) else completion(f"key {KEY}")
    done = caifeng("run", "-p", project.root)
    assert {headers["authorization"] for headers in server.headers} == {f"Bearer {KEY}"}
    assert KEY not in done.stdout + done.stderr
    assert not any(KEY.encode() in path.read_bytes() for path in project.root.rglob("*") if path.is_file())


def test_the_request_can_be_changed(server, sentences):
    extra = '{"max_tokens": null, "max_completion_tokens": 900}'
    alone(server, sentences[:1], prompt="猜：{text}", extra_body=extra, method="beam", candidates=1)
    [body] = server.bodies
    assert (prompt_of(body), body["temperature"]) == (f"猜：{sentences[0]}", 0)
    assert (body["max_completion_tokens"], "max_tokens" in body) == (900, False)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"server": "127.0.0.1:8000"}, "must be a URL"),
        ({"server": "http://127.0.0.1:port"}, "must be a URL"),
        ({"server": f"http://me:{KEY}@127.0.0.1/v1"}, "cannot hold a password"),
        ({"server": f"http://127.0.0.1/v1?key={KEY}"}, "cannot hold a password"),
        ({"server": "http://127.0.0.256/v1"}, "must be a URL"),
        ({"model_name": None}, "needs model_name"),
        ({"model": "folder"}, "Set only one"),
        ({"method": "beam"}, "no beam search"),
        ({"prompt": "写一句"}, "must hold {text}"),
        ({"extra_body": "[1]"}, "JSON object"),
        ({"extra_body": '{"stream": true}'}, "cannot set stream"),
        ({"concurrency": 0}, "concurrency"),
    ],
)
def test_bad_settings_are_refused(values, message):
    with pytest.raises(ValueError, match=message) as caught:
        replace(Backtranslate(server="http://127.0.0.1/v1", model_name="chat"), **values)
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (
            {"server": "http://127.0.0.1/v1", "model_name": "chat", "method": "beam", "diversity": 1},
            "diversity",
        ),
        ({"server": "http://127.0.0.1/v1", "model_name": "chat", "top_k": 3}, "top_k"),
        ({"model_name": "chat", "method": "beam", "diversity": 1}, "diversity"),
        ({"model_name": "chat", "no_copy": 0}, "no_copy"),
        ({"model_name": "chat", "extra_body": "{}"}, "extra_body"),
        ({"prompt": "{text}"}, "prompt"),
    ],
)
def test_a_setting_that_the_generator_cannot_honour_is_refused(values, message):
    with pytest.raises(CaifengError, match=f"cannot honour {message}"):
        generators.identity(Backtranslate(candidates=1, **values))
