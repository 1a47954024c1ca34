import pytest

from caifeng import CaifengError
from caifeng.models.framing import Framing, last_turn
from caifeng.models.vocabulary import MAX_CHARS, TURN
from caifeng.pipeline import Project
from caifeng.pipeline.dialogue import test_set
from caifeng.pipeline.dialogue.preparing import gold_fact, read_sentences, real_task
from caifeng.pipeline.readers import read_pairs

INSULT = "你这个脑残赶紧滚出去"


def test_a_dialogue_s_earlier_turns_are_read_up_to_one_that_fails(tmp_path, sentences):
    a, b, c, d, e, f, g, h = sentences[:8]
    (tmp_path / "a.tsv").write_text("\t".join([a, b, c, d, e, INSULT, f, g, h]) + f"\n{b}\t{a}", "utf-8")
    task = real_task(read_pairs([tmp_path / "a.tsv"], details=True), Framing(turns=3))
    assert [source.split(TURN) for source in task.sources] == [
        [a],
        [a, b],
        [a, b, c],
        [b, c, d],
        [f],
        [f, g],
        [b],
    ]
    assert list(map(last_turn, task.sources)) == task.pairs.contexts


def test_a_long_context_loses_its_oldest_characters_not_its_prefix():
    source = Framing(turns=2, prefixes=True).source(["旧" * 100, "新" * 100], "女 青年", "开心")
    assert len(source) == MAX_CHARS
    assert source.split(TURN) == ["人设女青年", "情绪开心", "旧" * 16, "新" * 100]


def test_the_gold_fact_is_the_sentence_that_the_response_draws_on():
    knowledge = "故宫（北京）\t门票\t60元\n故宫（北京）\tInformation\t它是明清的皇宫。每逢周一闭馆。"
    assert gold_fact(knowledge, "周一闭馆，别白跑") == "故宫 每逢周一闭馆。"
    assert gold_fact(knowledge, "要60元") == gold_fact(knowledge, "好") == "故宫 门票 60元"
    assert gold_fact("", "好") == ""


def test_sentences_come_from_a_project_and_from_files(tmp_path, write_rows, sentences):
    with pytest.raises(CaifengError, match="exported no sentences"):
        read_sentences([], tmp_path / "work", None)
    Project(tmp_path / "work").run([write_rows("a.parquet", sentences[:8])], skip=["backtranslate"])
    more = write_rows("b.parquet", [*sentences[6:], INSULT])
    assert sorted(read_sentences([more], tmp_path / "work", None)) == sorted(sentences)
    with pytest.raises(CaifengError, match=r"c\.parquet passes the filters"):
        read_sentences([write_rows("c.parquet", [INSULT])], None, None)


def test_perplexity_is_taken_on_what_the_model_reads(tmp_path, sentences):
    a, b, c = sentences[:3]
    (tmp_path / "a.tsv").write_text(f"好\t{a}\t{b}\t{c}", "utf-8")
    standard = test_set.TestSet.read([tmp_path / "a.tsv"], None).standard(Framing(turns=2))
    assert standard == ([f"好{TURN}{a}", f"{a}{TURN}{b}"], [b, c])
