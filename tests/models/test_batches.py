from caifeng.models.batches import Pairs, Task, blended, mixed, stream
from caifeng.models.vocabulary import Direction, Vocabulary


def test_skills_are_blended_by_weight_not_by_size():
    tasks = blended([Task(Pairs(["猫"] * 20, ["猫"] * 20)), Task(Pairs(["狗"] * 180, ["狗"] * 180))], [3, 1])
    vocabulary = Vocabulary("猫狗")
    read = vocabulary.decode(next(stream(tasks, vocabulary, 0, 0, 2048)).tokens[:, 1].tolist())
    assert (read.count("猫"), read.count("狗")) == (150, 50)


def test_tasks_are_drawn_by_weight_and_written_sources_are_not_learnt(toy_pairs):
    tasks = mixed([Task(toy_pairs(30), real=False)], [Task(toy_pairs(500), backward=1)], 0.4)
    batch = next(stream(tasks, Vocabulary("你"), seed=0, skip=0, tokens=2048))
    assert (batch.tokens[:, 0] == Direction.BACKWARD).tolist() == batch.source.any(1).tolist()
    assert (len(batch.tokens), batch.source.any(1).sum()) == (50, 20)
