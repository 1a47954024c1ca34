import pyarrow as pa

from caifeng.filters.clean.cues import EDGE, RUN, Cue, Scanner


def holders(rules, texts):
    scanner = Scanner(rules)
    found = scanner.scan(pa.array(texts, pa.string()))
    return [scanner.holding(found, cues).tolist() for cues in rules]


def test_hundreds_of_rules_each_find_their_own_rows():
    words = [chr(0x4E00 + number) + chr(0x6000 + number) for number in range(300)]
    rules = [[Cue(*word)] for word in words]
    assert holders(rules, [f"a{word}b" for word in words]) == [[row] for row in range(300)]


def test_edges_and_runs_do_not_reach_into_the_next_row():
    rules = [[Cue(EDGE, "a")], [Cue("a", EDGE)], [Cue("b")], [Cue("a", "b")], [RUN]]
    assert holders(rules, ["aa", "aab", "", "ba", "bbbb"]) == [[0, 1], [0, 3], [1, 3, 4], [1], [4]]


def test_rows_are_found_in_a_long_column():
    assert holders([[Cue("b")]], ["a"] * 20_000 + ["b"]) == [[20_000]]
