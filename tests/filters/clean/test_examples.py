"""Rows as sites and people write them, from the two text files beside this one."""

import re
from pathlib import Path

import pyarrow as pa
import pytest

from caifeng.filters.clean import Clean, mask


def lines(name):
    found = Path(__file__).with_name(name).read_text("utf-8").splitlines()
    return [line for line in found if line and not line.startswith(";")]


def outcomes(texts):
    """Each text in the notation of examples.txt."""
    done = Clean().apply(pa.array(texts))
    for raw, text, reason in zip(
        texts, done.texts.to_pylist(), done.verdicts.reasons.to_pylist(), strict=True
    ):
        if reason:
            yield f"{raw} =! {reason}"
        else:
            yield raw if text == raw else f"{raw} => {text}"


def test_each_example_has_its_outcome():
    examples = lines("examples.txt")
    assert list(outcomes([re.split(" =[>!] ", line)[0] for line in examples])) == examples


def test_near_misses_are_not_masked():
    staying = [line for line in lines("examples.txt") if not re.search(" =[>!] ", line)]
    assert mask(pa.array(staying)).to_pylist() == staying


def test_personal_data_is_rejected():
    assert [line for line in outcomes(lines("personal.txt")) if " =! " not in line] == []


def test_personal_data_is_masked_before_and_after_cleaning():
    raw = pa.array(lines("personal.txt"))
    hidden = mask(pa.concat_arrays([raw, Clean().apply(raw).texts])).to_pylist()
    assert [text for text in hidden if "***" not in text or re.search(r"(?i)deer|小鹿|\d{4}", text)] == []


@pytest.mark.parametrize("noise", ["[doge]", "<br>", "\n", "❤️", "&nbsp;"])
def test_noise_before_personal_data_does_not_keep_it_from_the_mask(noise):
    rows = [f"微信号：{noise}deerlu", f"抖音：{noise}deer.lu", f"我家在幸福路{noise}88号302", None]
    hidden = mask(pa.chunked_array([rows, [f"你好{noise}朋友"]])).to_pylist()
    assert hidden == ["***", "***", "***", None, f"你好{noise}朋友"]


def test_full_width_handles_are_masked():
    assert mask(pa.array(["ｘｈｓ：ｄｅｅｒｌｕ８８", "第１名，真好"])).to_pylist() == ["***", "第１名，真好"]
