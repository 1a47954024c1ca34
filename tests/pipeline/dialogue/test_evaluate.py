import csv
import json
from itertools import pairwise

import openpyxl
import pytest

from caifeng import CaifengError
from caifeng.pipeline.dialogue.rating_sheet import key_path, write_sheet
from caifeng.pipeline.dialogue.ratings import Ratings
from caifeng.pipeline.dialogue.reply_files import read_replies

CONTEXTS = ["你吃饭了吗", "周末去哪儿玩", "你吃饭了吗"]
REPLIES = {"ours": ["刚吃完😀", "去爬山吧", "还没有"], "theirs": ["不知道", "不清楚", "还没有"]}


def rows_of(path):
    return [list(row) for row in openpyxl.load_workbook(path).active.values]


def save(path, rows, encoding="gbk", **dialect):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", encoding=encoding, errors="replace", newline="") as file:
            csv.writer(file, **dialect).writerows(rows)
    return path


@pytest.fixture
def sheet(tmp_path):
    write_sheet(tmp_path / "sheet.xlsx", CONTEXTS, REPLIES)
    return tmp_path / "sheet.xlsx"


def filled(sheet, marks):
    """The sheet's rows, sorted anew, with the same mark for every criterion of a reply."""
    header, *rows = rows_of(sheet)
    return [header, *sorted([*row[:2], *[marks.get(row[1])] * 3, row[5]] for row in rows)]


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("r.txt", "吃了,你呢\r\n\r\n没有\r\n\r\n", "gbk"),
        ("r.hyp", "吃了,你呢\n\n没有", "utf-8-sig"),
        ("r.json", '["吃了,你呢", "", "没有"]', "utf-8"),
        ("r.csv", 'response,prediction\n甲,"吃了,你呢"\n乙,\n丙,没有\n', "utf-8"),
        ("r.tsv", "context\treply\n周末 去哪儿玩\t\n你吃饭了吗\t吃了,你呢\n你吃饭了吗\t没有\n", "utf-16"),
    ],
)
def test_files_of_replies(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert read_replies(tmp_path / name, CONTEXTS, None) == ["吃了,你呢", "", "没有"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("r.txt", "吃了\n没有\n", "r.txt has 2 replies for 3 pairs"),
        ("r.csv", "context,reply\n你吃饭了吗,吃了\n", "r.csv has no reply to “周末去哪儿玩”"),
        ("r.csv", "context,mine\n你吃饭了吗,吃了\n", "r.csv needs a column named reply"),
    ],
)
def test_replies_that_do_not_pair_up_are_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(CaifengError, match=message):
        read_replies(tmp_path / name, CONTEXTS, None)


def test_the_sheet_is_blind_and_shuffled(tmp_path):
    texts = [f"第{number}句" for number in range(100)]
    key = write_sheet(tmp_path / "s.xlsx", texts, {"ours": texts, "theirs": [f"{t}OK" for t in texts]})
    _, *rows = rows_of(tmp_path / "s.xlsx")
    assert [row[1:] for row in rows] == [[e.reply, None, None, None, name] for name, e in key.rows.items()]
    assert all(row[1] in (row[0], row[0] + "ok") for row in rows)
    assert 70 < sum(a.systems != b.systems for a, b in pairwise(key.rows.values())) < 130
    assert sum(a.item == b.item for a, b in pairwise(key.rows.values())) < 10


def test_text_never_becomes_a_formula(tmp_path):
    shown = {
        "=1+1": "'=1+1",
        "\t+1": "' +1",
        "＠某人": "'＠某人",
        "-_-;=2": "'-_-;'=2",
        "007": "007",
        "#N/A": "#N/A",
        "<b>&\x00\x1b好": "<b>&  好",
    }
    write_sheet(tmp_path / "s.xlsx", list(shown), {"ours": list(shown)})
    _, *rows = openpyxl.load_workbook(tmp_path / "s.xlsx").active.rows
    assert {row[0].value for row in rows} == set(shown.values())
    assert {(cell.data_type, cell.quotePrefix) for row in rows for cell in row[:2]} == {("s", True)}


def test_a_character_s_escape_code_stays_as_it_was_typed(tmp_path):
    write_sheet(tmp_path / "s.xlsx", ["_x003D_1+1"], {"ours": ["好"]})
    assert read_replies(tmp_path / "s.xlsx", ["_x003D_1+1"], None) == ["好"]


def test_the_cells_for_marks_take_only_the_scale(sheet):
    checks = openpyxl.load_workbook(sheet).active.data_validations.dataValidation
    assert [
        (str(one.sqref), one.type, one.formula1, one.formula2, one.showErrorMessage) for one in checks
    ] == [(f"{letter}2:{letter}6", "whole", "1", "5", True) for letter in "CDE"]


def test_a_sheet_or_key_is_never_overwritten(sheet):
    sheet.unlink()
    with pytest.raises(CaifengError, match=r"sheet\.key\.json exists"):
        write_sheet(sheet, CONTEXTS, REPLIES)


def test_sheets_as_raters_save_them(sheet, tmp_path):
    first = {"刚吃完😀": 5, "去爬山吧": 4, "还没有": 3, "不知道": 1, "不清楚": 2}
    save(tmp_path / "甲.xlsx", [["评分表"], [], *filled(sheet, first)])
    save(
        tmp_path / "乙.csv",
        filled(sheet, {"刚吃完😀": "５", "去爬山吧": " 2分", "还没有": "3.0", "不知道": "/"}),
    )
    save(tmp_path / "丙.csv", filled(sheet, {"不知道": 2}), "utf-8-sig", delimiter=";")
    ratings = Ratings.read([tmp_path], key_path(sheet))
    assert len(ratings.raters) == 3
    assert ratings.scores("ours")["fluency"].value == pytest.approx((5 + 3 + 3) / 3)
    assert ratings.scores("theirs")["relevance"].value == pytest.approx((1.5 + 2 + 3) / 3)
    rows, _, kappa = ratings.agreement()["diversity"]
    assert (rows, kappa) == pytest.approx((4, (2 / 4 - 14 / 64) / (1 - 14 / 64)))


@pytest.mark.parametrize("name", ["甲.csv", "甲.xlsx"])
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({2: 6, 4: "3.5"}, ":3: fluency is 6, not a mark of 1-5; .*:3: relevance is 3.5"),
        ({3: 0}, ":3: diversity is 0"),
        ({3: "好"}, ":3: diversity is 好"),
        ({5: None}, ":3 has marks but no id"),
        ({5: "s000000-0001"}, ":3: the key has no id"),
        ({1: "别的话"}, ":3: the reply is not that of"),
    ],
)
def test_faults_are_named_by_file_and_line(sheet, tmp_path, name, cells, message):
    rows = filled(sheet, dict.fromkeys(REPLIES["ours"] + REPLIES["theirs"], 3))
    rows[2] = [cells.get(at, cell) for at, cell in enumerate(rows[2])]
    with pytest.raises(CaifengError, match=name + message):
        Ratings.read([save(tmp_path / name, rows)], key_path(sheet))


def test_nothing_is_counted_twice(sheet, tmp_path):
    rows = filled(sheet, {"不知道": 2})
    with pytest.raises(CaifengError, match="is a copy of"):
        Ratings.read([save(tmp_path / name, rows) for name in ("a.csv", "b.csv")], key_path(sheet))
    with pytest.raises(CaifengError, match=r"a\.csv:7 repeats the id of line 2"):
        Ratings.read([save(tmp_path / "a.csv", [*rows, rows[1]])], key_path(sheet))


def test_the_command_measures_a_model_against_a_file(tmp_path, caifeng, sentences):
    save(tmp_path / "pairs.csv", [("context", "response"), *pairwise(sentences)])
    (tmp_path / "real.txt").write_text("\n".join(sentences[1:]), "utf-8")
    systems = ["--model", "bundled", "--replies", "real.txt"]
    done = caifeng("evaluate", "pairs.csv", *systems, "--items", 10, "--max-chars", 5, "--json")
    result = json.loads(done.stdout)
    [real] = result["others"]
    assert (result["pairs"], result["length"]["high"] <= 5, result["forward"]["perplexity"] > 1) == (10, 1, 1)
    assert real["bleu_2"]["value"] == pytest.approx(100)
    assert real["difference"]["bleu_2"]["value"] == pytest.approx(100 - result["bleu_2"]["value"])
    assert "max_chars=5" in result["signature"]
    assert "No Adver" in done.stderr


def test_the_command_writes_a_sheet_and_scores_it(tmp_path, caifeng):
    save(tmp_path / "pairs.csv", [("context", "response"), *((f"问题{n}", f"回答{n}") for n in range(600))])
    (tmp_path / "dull.txt").write_text("不知道\n" * 600, "utf-8")
    done = caifeng("evaluate", "pairs.csv", "--replies", "dull.txt", "--references", "--sheet", "s.xlsx")
    assert "1,000 replies to 500 contexts" in done.stdout
    marks = {"不知道": 2} | {f"回答{n}": 5 for n in range(600)}
    sheets = [save(tmp_path / name, filled(tmp_path / "s.xlsx", marks)) for name in ("a.csv", "b.xlsx")]
    result = json.loads(caifeng("evaluate", *sheets, "--key", "s.key.json", "--json").stdout)
    assert result["systems"][1]["difference"]["fluency"] == {"value": 3, "low": 3, "high": 3}
    assert result["agreement"]["relevance"] == {"rows": 1000, "alpha": 1, "kappa": 1}
