import numpy as np

from caifeng.models.batches import Pairs
from caifeng.models.metrics.recall import lineups, recall, tfidf_scorer

TURNS = [chr(0x4E00 + at) * 2 for at in range(121)]
CHAIN = Pairs(TURNS[:-1], TURNS[1:])  # each context is the response of the row before
THREADS = [str(row // 20) for row in range(120)]


def test_wrong_responses_are_distinct_of_the_thread_and_never_the_context():
    tests = lineups(CHAIN, THREADS, 50)
    assert [*tests] == ["R@1/10, random", "R@1/100, random", "R@1/10, same thread"]
    for name, lineup in tests.items():
        assert len(lineup) == 50
        for row, wrong in lineup.items():
            assert len(set(wrong) - set(TURNS[row : row + 2])) == (99 if "100" in name else 9)
            assert ({THREADS[TURNS.index(text) - 1] for text in wrong} == {THREADS[row]}) == ("same" in name)
    assert [*lineups(CHAIN, [""] * 120, 50)] == [*tests][:2]


def test_recall_counts_the_rows_that_beat_every_rival_and_a_tie_is_a_miss():
    lineup = lineups(CHAIN, THREADS, 120)["R@1/10, random"]

    def knows_even_rows(sources, responses):
        return np.array(
            [ord(r[0]) - ord(s[0]) == 1 > ord(s[0]) % 2 for s, r in zip(sources, responses, strict=True)]
        )

    assert recall(knows_even_rows, CHAIN, lineup).value == 0.5
    assert recall(tfidf_scorer(CHAIN), CHAIN, lineup).value == 0
