"""Rewrite an exported graph so that it multiplies by its weights in 8-bit integers.

ONNX Runtime's own quantisation takes one scale from the whole batch, which makes a row's result depend on
its neighbours. Here each row has a scale of its own.
"""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

WEIGHT_STEPS = 63  # 7 bits: without VNNI, processors add two products in 16 bits, which 8 would overflow
CONSTANTS = {
    "int8.last_axis": np.array([-1]),
    "int8.tiny": np.float32(1e-12),
    "int8.weight_steps": np.float32(WEIGHT_STEPS),
    "int8.step": np.float32(1 / 127),
    "int8.zero": np.uint8(128),
}


def with_int8(graph: bytes) -> bytes:
    """It takes the same weights, which ONNX Runtime rounds once, as it loads them."""
    model = onnx.load_from_string(graph)
    weights = {weight.name for weight in model.graph.initializer}
    transposed = {
        node.output[0]: node.input[0]
        for node in model.graph.node
        if node.op_type == "Transpose" and node.input[0] in weights
    }
    nodes = []
    for node in model.graph.node:
        if node.op_type == "MatMul" and node.input[1] in transposed:
            nodes += _product(node.input[0], transposed[node.input[1]], node.output[0])
        elif node.output[0] not in transposed:
            nodes.append(node)
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in CONSTANTS.items()
    )
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return bytes(model.SerializeToString())


def _product(rows: str, weight: str, result: str) -> list[onnx.NodeProto]:
    """The nodes of `result = rows @ weight.T`."""
    nodes: list[onnx.NodeProto] = []

    def add(operator: str, *inputs: str, domain: str | None = None, **attributes: Any) -> str:
        output = f"{result}.{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [output], None, None, domain, **attributes))
        return output

    def largest(matrix: str) -> str:
        return add("Max", add("ReduceMax", add("Abs", matrix), "int8.last_axis"), "int8.tiny")

    weight_scale = add("Div", largest(weight), "int8.weight_steps")  # (outputs, 1)
    rounded = add("Cast", add("Round", add("Div", weight, weight_scale)), to=onnx.TensorProto.INT8)
    row_scale = largest(rows)  # (..., 1)
    product = add(
        "MatMulIntegerToFloat",
        add("QuantizeLinear", add("Div", rows, row_scale), "int8.step", "int8.zero"),
        add("Transpose", rounded),
        "int8.step",
        add("Squeeze", weight_scale),
        "int8.zero",
        domain="com.microsoft",
    )
    return [*nodes, helper.make_node("Mul", [product, row_scale], [result])]
