import html
import json
import random
import re
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from caifeng.pipeline import Project
from caifeng.pipeline.export.exporter import Exporter
from caifeng.pipeline.report import findings, rejections, write_report
from caifeng.pipeline.report.masking import MOST_CHARS, masked
from caifeng.pipeline.report.phrases import shared_phrases

UNPAIRED = ["quality", "backtranslate"]  # most rows here are no sentences
CURATION = ["likes", "clean", "length", "toxicity", "quality", "dedup"]
GOOD = ["今天的晚霞把整条河都染红了", "慢慢走总会到达想去的地方", "楼下的桂花一夜之间全开了"]
ROWS = [*GOOD, f"{GOOD[0]}啊", f"{GOOD[0]}！", f"{GOOD[1]}呀", "太短了", "转发微博", "你这个傻逼真是没救了啊"]


def add(project, name, texts, **columns):
    path = project.root.parent / f"{name}.parquet"
    pq.write_table(pa.table({"text": texts, **columns}), path)
    project.import_files([path])


def found(project, skip=UNPAIRED):
    plan = project.plan(skip)
    surveyed = findings.survey(plan, plan.funnel())
    return findings.gather(plan, surveyed, Exporter(plan).signature, findings.read_runs(project.root))


def page(project, skip=UNPAIRED):
    """What a reader sees of the page."""
    plan = project.plan(skip)
    source = write_report(plan, plan.funnel(), Exporter(plan).signature).read_text("utf-8")
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", source.partition("<body>")[2])).split())


def noise(seed, size=14):
    return "".join(random.Random(seed).sample([chr(code) for code in range(0x4E00, 0x5E00)], size))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def curated(project):
    add(project, "a", ROWS)
    add(project, "b", [GOOD[0], "雨停之后空气里有青草的味道", "没人点赞的一句普通的话"], likes=[50, 50, 1])
    project.update(UNPAIRED)
    return project


def test_counts_follow_the_rows(curated):
    result = found(curated)
    assert result.sources == [("a.parquet", [9, 9, 8, 7, 6, 3]), ("b.parquet", [3, 2, 2, 2, 2, 1])]
    assert {(reason.name, reason.rows, len(reason.samples)) for reason in result.reasons} == {
        ("few_likes", 1, 1), ("boilerplate", 1, 1), ("too_short", 1, 1), ("toxic", 1, 1), ("duplicate", 4, 4),
    }  # fmt: skip
    assert [group[:3] for group in result.groups] == [("1-1", GOOD[0], 3), ("1-2", GOOD[1], 1)]
    assert result.groups[0].variants == [f"{GOOD[0]}啊", f"{GOOD[0]}！"]
    assert (sum(result.lengths.kept), result.lengths.dropped[3]) == (4, 1)
    [toxicity] = result.scores
    assert (sum(toxicity.bins.kept), sum(toxicity.bins.dropped)) == (8, 1)
    assert "12 rows read 8 dropped 4 sentences 0 pairs" in page(curated)
    assert "backtranslate skipped" in page(curated)


def test_quality_has_its_chart_and_its_reasons(project, sentences):
    add(project, "a", [*sentences, "他转过身去，慢慢地走出了院子。"])
    project.update(["backtranslate"])
    quality = found(project, ["backtranslate"]).scores[1]
    assert (quality.stage, sum(quality.bins.kept), sum(quality.bins.dropped)) == ("quality", 12, 1)
    assert "narration quality 1 他转过身去，慢慢地走出了院子。 score:" in page(project, ["backtranslate"])


def test_very_long_rows_are_counted_beside_the_chart(project):
    add(project, "a", [GOOD[0], noise(1, 60), noise(2, 61), noise(3, 300)])
    project.update(UNPAIRED)
    assert found(project).lengths.dropped[60:] == [1]
    assert "Off the chart: 2 longer rows." in page(project)


def test_a_file_of_mixed_sources_is_told_apart(curated, tmp_path):
    other = Project(tmp_path / "other")
    other.import_files(curated.root.glob("export/sentences/*.parquet"))
    other.update(UNPAIRED)
    assert found(other).sources == [("a.parquet", [3] * 6), ("b.parquet", [1] * 6)]


def test_it_is_written_again_only_when_something_changed(curated):
    first, path = page(curated), curated.root / "report.html"
    written = path.stat().st_ino, path.stat().st_mtime_ns
    page(curated)
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == written
    path.write_bytes(path.read_bytes()[:5000])
    assert page(curated) == first
    with (curated.root / "runs.jsonl").open("a") as log:
        log.write('damaged\n{"at": "2031-05-06T07:08:09+00:00", "raw": 99, "sentences": 40, "pairs": 0}\n')
    assert "2031-05-06 07:08 99 40 +36 0" in page(curated)


@pytest.mark.parametrize("skip", [*([stage] for stage in CURATION), CURATION], ids=str)
def test_skipped_stages(project, skip):
    add(project, "a", ROWS)
    sentences = list(project.update([*skip, *UNPAIRED]).values())[-1].kept
    shown = page(project, [*skip, *UNPAIRED])
    assert all(f"{stage} skipped" in shown for stage in skip)
    assert f"dropped {sentences} sentences" in shown


def test_unfinished_stages_are_named(curated):
    add(curated, "c", ["新来的一句话还没有被处理过"])
    curated.stage("clean")
    assert found(curated).sources[-1] == ("c.parquet", [1, 1, 1, 0, 0, 0])
    assert "Not finished: length, toxicity, quality, dedup, backtranslate." in page(curated, [])
    assert "The export is missing, or does not hold" in page(curated, [])


def test_nothing_judged_and_nothing_kept(project):
    add(project, "a", ["太短", "也短"])
    assert "2 rows read 0 dropped 0 sentences" in page(project)
    assert project.run(skip=UNPAIRED).failures
    assert "2 rows read 2 dropped 0 sentences" in page(project)
    assert "No export has been written yet." in page(project)


def test_an_empty_project(tmp_path):
    assert "No rows yet." in page(Project.init(tmp_path / "new"), [])


def test_many_sources_are_folded_and_still_add_up(project):
    for number in range(30):
        add(project, f"s{number}", [noise(number), noise(-1), "短"])
    funnel = project.update(UNPAIRED)
    sums = [sum(sizes) for sizes in zip(*(source.kept for source in found(project).sources), strict=True)]
    assert sums == [tally.kept for tally in funnel.values()]
    assert "18 more 54" in page(project)
    assert "s29.parquet 3" in page(project)


def test_pairs_are_shown_also_while_some_are_missing(project, sentences, any_context):
    add(project, "a", sentences[:3])
    (project.root / "caifeng.toml").write_text(any_context)
    project = Project(project.root)
    project.update()
    pairs = pq.read_table(project.root / "export" / "pairs").to_pylist()
    assert pairs
    assert all(f"{pair['context']} {pair['response']} score" in page(project, []) for pair in pairs)
    add(project, "b", sentences[3:4])
    project.update(generate=False)
    result = found(project, [])
    assert (result.pairs, len(result.sample_pairs), sum(result.pair_scores.kept)) == (len(pairs),) * 3
    assert [variety.of for variety in result.varieties] == ["sentences", "contexts"]


@pytest.mark.parametrize("skip", [[], ["likes", "clean", "length"]], ids=["cleaned", "uncleaned"])
def test_names_and_numbers_are_masked_everywhere(project, skip):
    texts = [f"{noise(n, 9)} 快打一三八零零一三八零零零 {noise(-n, 9)}" for n in range(1, 9)]
    texts += [f"{noise(n, 9)} @山野里的小鹿呀 {noise(-n, 9)}" for n in range(11, 19)]
    texts += ["请拨打13800138000找@山野里的小鹿呀 谢谢"] * 3 + [
        GOOD[0],
        "打138\n0013\n8000",
        "@山野\x00里的小鹿呀",
    ]
    add(project, "@山野里的小鹿呀 13800138000", texts, likes=[50] * (len(texts) - 1) + [0])
    project.update([*skip, *UNPAIRED])
    shown = page(project, [*skip, *UNPAIRED])
    assert "@***" in shown
    assert not re.search("山野|小鹿|138|0013|八零零", shown)


def test_text_is_masked_before_it_is_cut():
    [shown] = masked(["字" * (MOST_CHARS - 7) + "13800138000" + "字" * 50])
    assert shown == "字" * (MOST_CHARS - 7) + "***字字字字…"


def test_a_campaign_outranks_a_commoner_idiom():
    texts = [noise(n) for n in range(3000)]
    for at in range(0, 3000, 75):
        texts[at] = f"{noise(at, 5)}一切都会好起来{noise(-at - 1, 5)}"
    for at in range(1001, 1021):
        texts[at] = f"{noise(at, 6)}\n快来星光小铺{'，! '[at % 3]}领好礼{noise(-at, 6)}"
    phrases = shared_phrases(pa.array(texts))
    assert [(phrase.text, phrase.rows) for phrase in phrases] == [
        ("快来星光小铺 领好礼", 20),
        ("一切都会好起来", 40),
    ]
    assert phrases[0].examples == [texts[1001], texts[1011]]


@pytest.mark.parametrize("texts", [[], [""], ["abc"] * 9, ["哈" * 400], ["哈" * 400] * 3])
def test_no_phrase_without_enough_rows(texts):
    assert shared_phrases(pa.array(texts, pa.string())) == []


def test_the_largest_groups_survive_a_bound_on_memory(tmp_path, monkeypatch):
    paths, sizes = [tmp_path / f"{n}.parquet" for n in range(8)], Counter()
    for n, path in enumerate(paths):
        twins = ["1-1"] * 9 + ["1-2"] * n + [f"{n}-{k}" for k in range(10, 40)]
        pq.write_table(
            pa.table({"text": ["变体"] * len(twins), "detail": ["常见"] * len(twins), "twin": twins}), path
        )
        sizes.update(twins)
    groups, exact = rejections.duplicate_groups(paths)
    assert exact
    assert [(g.twin, g.dropped) for g in groups[:2]] == sizes.most_common(2)
    monkeypatch.setattr(rejections, "TRACKED_GROUPS", 20)
    groups, exact = rejections.duplicate_groups(paths)
    assert not exact
    assert groups[0] == ("1-1", "常见", 72, ["变体"])


def test_a_sample_is_scaled_and_said_to_be_one(project, monkeypatch):
    monkeypatch.setattr(findings, "SAMPLED_SENTENCES", 50)
    add(project, "a", [noise(n) for n in range(400)])
    project.update(["clean", "toxicity", *UNPAIRED])
    result = found(project, ["clean", "toxicity", *UNPAIRED])
    assert 25 < result.sampled < 80
    assert result.lengths.kept[14] == 400
    assert f"a seeded sample of {result.sampled} of the 400" in page(
        project, ["clean", "toxicity", *UNPAIRED]
    )


def test_the_command_follows_the_export_and_changes_nothing_else(project, caifeng):
    def others():
        return {p: p.read_bytes() for p in project.root.rglob("*") if p.is_file() and p.name != "report.html"}

    add(project, "a", ROWS)
    project.update(["length", *UNPAIRED])
    before = others()
    (project.root / "report.html").unlink(missing_ok=True)
    assert json.loads(caifeng("report", "-p", "project", "--json").stdout) == {
        "report": "project/report.html"
    }
    assert "<b>length</b><small>skipped" in (project.root / "report.html").read_text("utf-8")
    assert others() == before
    assert "is not a project" in caifeng("report", fails=True).stderr
