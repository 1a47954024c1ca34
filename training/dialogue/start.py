"""The network before training: a pretrained BERT, with its vocabulary cut to our characters."""

import torch
from transformers import AutoTokenizer, BertForMaskedLM

from caifeng.models.folder import Shape
from caifeng.models.networks.bert import PLACES, Bert

START = "google-bert/bert-base-chinese"
RESERVED = ["[PAD]", "[UNK]", "[SEP]", "[SEP]", "[CLS]", "[CLS]", "[MASK]", "[SEP]"]  # as in vocabulary.py
LIKE = {"“": '"', "”": '"', "‘": "'", "’": "'", "…": "⋯", "—": "-"}  # for the marks that BERT lacks


def first_network(vocabulary, start=START):
    """The network and its shape."""
    bert, known = BertForMaskedLM.from_pretrained(start), AutoTokenizer.from_pretrained(start).get_vocab()
    tokens = [one if one in known else LIKE.get(one) for one in [*RESERVED, *vocabulary.characters]]
    rows = [known.get(token, known["[UNK]"]) for token in tokens]
    sizes, table, head = bert.config, bert.bert.embeddings, bert.cls.predictions
    shape = Shape(
        width=sizes.hidden_size,
        layers=sizes.num_hidden_layers,
        inner=sizes.intermediate_size,
        vocabulary=len(rows),
        body="bert",
    )
    network = Bert(shape)
    network.first_norm, network.dense = table.LayerNorm, head.transform.dense
    network.last_norm = head.transform.LayerNorm
    with torch.no_grad():
        network.embedding.copy_(table.word_embeddings.weight[rows])
        network.places.copy_(table.position_embeddings.weight[:PLACES])
        network.sides.copy_(table.token_type_embeddings.weight)
        network.bias.copy_(head.bias[rows])
        for weight in network.verdict.parameters():
            weight.zero_()
        for ours, theirs in zip(network.layers, bert.bert.encoder.layer, strict=True):
            copy_layer(ours, theirs)
    return network, shape


def copy_layer(ours, theirs):
    attention, merged = theirs.attention.self, theirs.attention.output
    parts = attention.query, attention.key, attention.value
    ours.attend.weight.copy_(torch.cat([part.weight for part in parts]))
    ours.attend.bias.copy_(torch.cat([part.bias for part in parts]))
    ours.merge, ours.merged_norm = merged.dense, merged.LayerNorm
    ours.widen, ours.narrow, ours.norm = (
        theirs.intermediate.dense,
        theirs.output.dense,
        theirs.output.LayerNorm,
    )
