"""Export a network's decoding step for ONNX Runtime."""

import logging
import warnings
from functools import cache
from typing import Any

import onnx
import torch

from caifeng.models.folder import AIDS, WEIGHTS, Shape
from caifeng.models.networks.architectures import ARCHITECTURES


@cache
def export_graph(architecture: str, shape: Shape) -> bytes:
    """The graph alone: it names its weights, which the folder holds once for both runtimes."""
    network = ARCHITECTURES[architecture](shape)
    past = [torch.zeros(2, 3, entry.shape[2]) for entry in network.empty_cache(0)]
    example = (torch.zeros(2, 8, dtype=torch.int64), torch.arange(4), past)
    free = torch.export.Dim.DYNAMIC
    graph = exported(network, example, ({0: free, 1: free}, {0: free}, [{0: free, 1: free} for _ in past]))
    for weight in list(graph.graph.initializer):
        if weight.name.startswith(AIDS):
            graph.graph.initializer.remove(weight)
        elif weight.name in network.state_dict():
            onnx.external_data_helper.set_external_data(weight, WEIGHTS)
            weight.ClearField("raw_data")
    return bytes(graph.SerializeToString())


def exported(network: torch.nn.Module, example: tuple[Any, ...], shapes: tuple[Any, ...]) -> onnx.ModelProto:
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
