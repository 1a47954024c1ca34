"""The scripts that build the bundled writer and judge, run from end to end on a tiny BERT."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from caifeng.models.folder import ModelFolder
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.inference.judge import Judge
from caifeng.models.judge_folder import JudgeFolder
from caifeng.models.vocabulary import Direction

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
CODES = {"你最近怎么样": "y", "你怎么看这件事": "d", "显卡又涨价了": "n"}
BACKWARD = Direction.BACKWARD


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])


@pytest.fixture
def start(tmp_path, sentences):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set("".join([*sentences, *CODES])))]
    transformers.BertTokenizer({token: at for at, token in enumerate(tokens)}).save_pretrained(tmp_path)
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 1, "intermediate_size": 64}
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(tokens), initializer_range=0.1, **sizes)
    transformers.BertForMaskedLM(config).save_pretrained(tmp_path)
    return tmp_path


@pytest.fixture
def tables(sentences):
    """Contexts, labels and real pairs. A sentence's key starts with 0 (test), 2 (dev) or 3, in turn."""
    rows = pd.DataFrame({"text": sentences, "curated": True})
    rows["key"] = [f"{'023'[at % 3]}{at}" for at in rows.index]
    contexts = pd.concat(
        rows.assign(context="你最近怎么样", label=label) for label in ("ordinary", "written")
    )
    labels = pd.concat(rows.assign(context=context, code=code, round=1) for context, code in CODES.items())
    return contexts, labels, pd.DataFrame({"context": ["吃饭了吗", "去哪儿玩"], "text": ["刚吃完", "去海边"]})


def test_before_training_it_is_the_pretrained_encoder(start, sentences):
    from training.dialogue.start import first_network

    vocabulary = ModelFolder.open().vocabulary
    tokens = torch.tensor([vocabulary.prompt(BACKWARD, sentences[0])])
    ours = first_network(vocabulary, start)[0].read(tokens, [])[0]
    given = transformers.AutoTokenizer.from_pretrained(start)(sentences[0], return_tensors="pt")
    theirs = transformers.BertModel.from_pretrained(start)(**given).last_hidden_state
    assert torch.allclose(ours, theirs, atol=1e-4)


def test_packed_targets_do_not_see_each_other(start, sentences):
    from training.dialogue.packing import Group, pack, read
    from training.dialogue.start import first_network

    vocabulary = ModelFolder.open().vocabulary
    network = first_network(vocabulary, start)[0]
    groups = [Group(BACKWARD, text, list(CODES)) for text in sentences[:2]]
    apart = [group._replace(targets=[target]) for group in groups for target in group.targets]
    together, alone = (read(network, pack(vocabulary, some), torch.float32)[0] for some in (groups, apart))
    assert torch.allclose(together, alone, atol=1e-3)


def test_held_out_sentences_are_not_learnt_from(tables, sentences):
    from training.dialogue.rebuild import sets

    groups = [group for some in sets(*tables).values() for group in some]
    learnt = {text for group in groups for text in (group.source, *group.targets)}
    assert learnt & set(sentences) == set(sentences[2::3])


def test_it_builds_a_writer_and_a_judge_that_follow_the_labels(start, tables, sentences, monkeypatch):
    from training.dialogue import learning
    from training.dialogue.rebuild import Stage, rebuild

    monkeypatch.setattr(learning, "RATE", 0.01)
    monkeypatch.setattr(learning, "BATCH_TOKENS", 100)
    groups = {"ordinary": 40, "labelled": 40, "real": 2, "forward": 2, "prior": 2}
    rebuild(*tables, start / "model", start, [Stage(0, groups), Stage(1, groups, (1, 0))])
    writer = DialogueModel.quick(ModelFolder.open(start / "model"))
    judge = Judge(JudgeFolder.of(start / "model"))
    unseen = sentences[:1] * len(CODES)
    assert np.argmax(writer.score(BACKWARD, unseen, list(CODES))) == 0
    assert (judge.score(list(CODES), unseen) > 0.5).tolist() == [True, False, False]


def test_no_context_or_label_is_of_a_test_sentence():
    from training.dialogue.corpus import CONTEXTS, LABELS, TEST, read_table

    contexts, labels = read_table(CONTEXTS), read_table(LABELS)
    assert not pd.concat([contexts.key, labels.key]).str.startswith(TEST).any()
    assert set(labels.code) == set("ydnf")
