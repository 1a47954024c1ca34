"""Export a network's decoding step for ONNX Runtime."""

import logging
import warnings
from functools import cache
from typing import Any

import onnx
import torch

from caifeng.models.folder import AIDS, WEIGHTS, Shape
from caifeng.models.networks.architectures import new_network

FREE = torch.export.Dim.DYNAMIC


@cache
def export_graph(architecture: str, shape: Shape) -> bytes:
    """The graph alone: it names its weights, which the folder holds once for both runtimes."""
    network = new_network(architecture, shape)
    past, axes = zip(*map(_example, network.empty_cache(0)), strict=True)
    example = (torch.zeros(2, 8, dtype=torch.int64), torch.arange(4), list(past))
    graph = _exported(network, example, ({0: FREE, 1: FREE}, {0: FREE}, list(axes)))
    for weight in list(graph.graph.initializer):
        if weight.name.startswith(AIDS):
            graph.graph.initializer.remove(weight)
        elif weight.name in network.state_dict():
            onnx.external_data_helper.set_external_data(weight, WEIGHTS)
            weight.ClearField("raw_data")
    return bytes(graph.SerializeToString())


def _example(entry: torch.Tensor) -> tuple[torch.Tensor, dict[int, Any]]:
    """An entry of the cache for two rows that have seen four tokens, and its axes whose size is free."""
    if not entry.is_floating_point():
        return entry.new_zeros([2] * entry.ndim), dict.fromkeys(range(entry.ndim), FREE)
    seen = 2 if entry.ndim == 4 else 4  # a BERT's cache has a shared half and its own half
    return entry.new_zeros(2, *entry.shape[1:-2], seen, entry.shape[-1]), {0: FREE, entry.ndim - 2: FREE}


def _exported(network: torch.nn.Module, example: tuple[Any, ...], shapes: tuple[Any, ...]) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            example,
            dynamic_shapes=shapes,
            optimize=False,  # it would fold weights into constants under other names
            opset_version=23,  # the first with RMS normalisation as one operator
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    for node in (graph.graph, *graph.graph.node, *graph.graph.input, *graph.graph.output):
        del node.metadata_props[:]  # stack traces, with the paths of the machine that trained it
    del graph.graph.value_info[:]
    return graph
