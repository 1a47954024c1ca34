"""Rewrite an exported graph so that it takes rounded weights, and multiplies by them in 8-bit integers.

ONNX Runtime's own quantisation takes one scale from the whole batch, which makes a row's result depend on
its neighbours. Here each row has a scale of its own.
"""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from caifeng.models.weights import SCALE, is_rounded

CONSTANTS = {
    "int8.last_axis": np.array([-1]),
    "int8.tiny": np.float32(1e-12),
    "int8.step": np.float32(1 / 127),
    "int8.zero": np.uint8(128),
}


def with_int8(graph: bytes) -> bytes:
    """The graph names its weights, and the new one names what `weights.rounded` makes of them."""
    model = onnx.load_from_string(graph)
    matrices = [one for one in model.graph.initializer if one.external_data and is_rounded(tuple(one.dims))]
    names = [matrix.name for matrix in matrices]
    for matrix in matrices:
        scales = model.graph.initializer.add()
        scales.CopyFrom(matrix)
        scales.name, matrix.data_type = matrix.name + SCALE, TensorProto.INT8
        del scales.dims[1]

    transposed = {
        node.output[0]: node.input[0]
        for node in model.graph.node
        if node.op_type == "Transpose" and node.input[0] in names
    }
    nodes = []
    for node in model.graph.node:
        if node.op_type == "MatMul" and node.input[1] in transposed:
            nodes += _product(node.input[0], transposed[node.input[1]], node.output[0])
        elif node.input and node.input[0] in names and node.output[0] not in transposed:
            floats = f"{node.output[0]}.floats"  # of a table that is looked up
            nodes += [*_floats(node.input[0], floats), node]
            node.input[0] = floats
        elif node.output[0] not in transposed:
            nodes.append(node)
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in CONSTANTS.items()
    )
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return bytes(model.SerializeToString())


def _floats(weight: str, result: str) -> list[onnx.NodeProto]:
    return [
        helper.make_node("Cast", [weight], [f"{result}.steps"], to=TensorProto.FLOAT),
        helper.make_node("Unsqueeze", [weight + SCALE, "int8.last_axis"], [f"{result}.scales"]),
        helper.make_node("Mul", [f"{result}.steps", f"{result}.scales"], [result]),
    ]


def _product(rows: str, weight: str, result: str) -> list[onnx.NodeProto]:
    """The nodes of `result = rows @ weight.T`."""
    nodes: list[onnx.NodeProto] = []

    def add(operator: str, *inputs: str, domain: str | None = None, **attributes: Any) -> str:
        output = f"{result}.{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [output], None, None, domain, **attributes))
        return output

    row_scale = add("Max", add("ReduceMax", add("Abs", rows), "int8.last_axis"), "int8.tiny")  # (..., 1)
    product = add(
        "MatMulIntegerToFloat",
        add("QuantizeLinear", add("Div", rows, row_scale), "int8.step", "int8.zero"),
        add("Transpose", weight),
        "int8.step",
        weight + SCALE,
        "int8.zero",
        domain="com.microsoft",
    )
    return [*nodes, helper.make_node("Mul", [product, row_scale], [result])]
