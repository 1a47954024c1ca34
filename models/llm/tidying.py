"""Find the one line of dialogue in what a language model answered."""

import re

from caifeng.models.llm.off_task import is_refusal, is_remark
from caifeng.models.llm.prompts import EXAMPLES, Answer
from caifeng.models.vocabulary import MAX_CHARS

MOST_READ = 2000  # characters after the thinking
THOUGHT_END = re.compile(r"</think(?:ing)?>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>")
THOUGHT_START = re.compile(r"<think(?:ing)?>|\[THINK\]|◁think▷|<\|channel\|>analysis")
MARKUP = re.compile(r"```\w*|\*\*|__|`|</?answer>|<\|\w+\|>|[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
JSON_VALUE = re.compile(r'\s*(?:\{\s*"[^"]*"\s*:\s*\[?|\[)\s*"([^"]*)"')
BULLET = re.compile(r"^(?:[-*•>]\s+|\d[.、)）](?!\d)\s*)")
LABEL = re.compile(
    r"^(?:[^：:]{0,20}(?:上一句|上文|前一句|甲(?:可能|会|先)?说|甲的)[^：:]{0,10}"
    r"|[甲AQ问答]|问题|提问|答案|回答|输出|用户|对方|(?i:context|user|answer|output))\s*[：:]\s*"
)
# A heading, a rule, an announcement, an assent, or the other speaker's turn.
ASIDE = re.compile(
    r"#+ .*|[-=*{}\[\]]*|.*[：:]|(?:好的|当然|当然可以|没问题)[，。！!]?|(?:[乙B]|回复)\s*[：:].*"
)
QUOTED = re.compile(r"""(?:“([^“”]*)”|「([^「」]*)」|『([^『』]*)』|‘([^‘’]*)’|"([^"]*)"|'([^']*)')。?""")
NOTE = re.compile(r"\s*[（(](?:共?\d+个?字|注[：:]|解释|说明)[^（()）]*[)）]$")
REPLY = re.compile(r"\s*乙(?:回复|说)?[：:].*")
WIDE = "[\u3000-\u9fff\uff00-\uffef]"
GAP = re.compile(f"(?<={WIDE}) (?={WIDE})")


def tidy(answer: Answer) -> Answer:
    """The first line that is no aside, without its labels and quotes, and its fault if it has one."""
    said = THOUGHT_END.split(answer.text)[-1][:MOST_READ]
    if THOUGHT_START.search(said):
        return Answer("", answer.fault or "unfinished")
    said = MARKUP.sub("", said)
    if value := JSON_VALUE.match(said):
        said = value[1]
    lines = [line for line in map(str.strip, said.splitlines()) if line]
    text = next((bare for line in lines if not ASIDE.fullmatch(line) and (bare := _bare(line))), "")
    off_task = any(map(is_refusal, [text, *lines])) or is_remark(text) or text in EXAMPLES.values()
    return Answer(text[:MAX_CHARS], answer.fault or ("off_task" if off_task else None))


def _bare(line: str) -> str:
    # BERT's tokenizer, which many Chinese models use, decodes with a space after every character.
    if line.count(" ") * 3 > len(line):
        line = GAP.sub("", line)
    before = None
    while line != before:
        before = line
        for wrapping in (BULLET, LABEL, NOTE, REPLY):
            line = wrapping.sub("", line)
        if quoted := QUOTED.fullmatch(line):
            line = "".join(quoted.groups("")).strip()
    return line
