import json

import pandas as pd
import pytest

from caifeng import CaifengError
from caifeng.pipeline import curate

CURATE = ["backtranslate"]
TABLE = '[decontaminate]\nfiles = ["exam.jsonl"]\n'


def write_exam(folder, *pairs):
    lines = [json.dumps({"context": context, "response": response}) for context, response in pairs]
    (folder / "exam.jsonl").write_text("\n".join(lines))
    return folder / "exam.jsonl"


def test_a_near_copy_of_either_side_goes_with_its_match_and_can_come_back(
    configured, write_rows, sentences, dropped, exported
):
    project = configured(TABLE)
    changed = sentences[1][:5] + "呀" + sentences[1][5:]
    write_exam(project.root, (sentences[0], "不能"), ("你觉得呢", changed))
    project.run([write_rows("a.parquet", sentences)], skip=CURATE)
    assert [(row["text"], row["reason"], row["detail"]) for row in dropped(project, "decontaminate")] == [
        (sentences[0], "contaminated", sentences[0]),
        (sentences[1], "contaminated", changed),
    ]
    write_exam(project.root, ("你觉得呢", changed))
    assert project.update(CURATE)["decontaminate"].rejected == 1
    configured("").update(CURATE)
    assert len(exported(project.root)) == len(sentences)


def test_a_short_reply_removes_only_its_equals(tmp_path):
    settings = {"decontaminate": {"files": [write_exam(tmp_path, ("可以吗", "不能"))]}, "length": {"min": 2}}
    result = curate(["不能。", "不能这样说别人啊", "不能吧"], settings, skip=["quality", *CURATE])
    assert result.rejected.stage.to_dict() == {0: "decontaminate"}


def test_an_uncleaned_exam_still_matches(tmp_path):
    exam = write_exam(tmp_path, ("嗯", "回复@小鹿:讀書的時候還是紙質書更有感覺[doge]"))
    result = curate(["读书的时候还是纸质书更有感觉"], {"decontaminate": {"files": exam}})
    assert list(result.rejected.reason) == ["contaminated"]


def test_a_pair_goes_for_its_context_and_its_sentence_stays(
    configured, any_context, write_rows, sentences, exported
):
    project = configured(any_context)
    project.run([write_rows("a.parquet", sentences[:4])])
    pair = exported(project.root, "pairs")[0]
    write_exam(project.root, (pair["context"], "好的"))
    for skip in ([], CURATE):
        configured(TABLE + any_context).update(skip)
        assert pair["context"] not in [row["context"] for row in exported(project.root, "pairs")]
        assert len(exported(project.root)) == 4


def test_a_missing_file_is_named(configured, write_rows, sentences):
    with pytest.raises(CaifengError, match=r"exam\.jsonl, which is not a file"):
        configured(TABLE).run([write_rows("a.parquet", sentences)])


def test_the_command_runs_alone(tmp_path, caifeng, write_rows, sentences):
    exam = write_exam(tmp_path, (sentences[0], sentences[1]))
    caifeng("decontaminate", write_rows("a.parquet", sentences), "--file", exam, "-o", "b.parquet")
    assert list(pd.read_parquet(tmp_path / "b.parquet").text) == sentences[2:]
