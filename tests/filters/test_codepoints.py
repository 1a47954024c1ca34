import ast
from pathlib import Path

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from caifeng import filters
from caifeng.filters.codepoints import CodePoints


@given(st.lists(st.text(), max_size=5))
def test_texts_come_back_from_their_code_points(texts):
    points = CodePoints.of(pa.array(texts, pa.string()))
    assert points.codes.tolist() == [*map(ord, "".join(texts))]
    assert points.to_arrow().to_pylist() == texts


def test_no_kernel_calls_a_kernel_of_another_file():
    """numba would go on serving the old code after an edit to that file."""
    kernels, borrowed = 0, []
    for path in Path(filters.__file__).parent.rglob("*.py"):
        nodes = ast.parse(path.read_text("utf-8")).body
        imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and "caifeng" in node.module]
        imported = {alias.asname or alias.name for node in imports for alias in node.names}
        for node in nodes:
            if isinstance(node, ast.FunctionDef) and "kernel" in map(ast.unparse, node.decorator_list):
                kernels += 1
                used = {ast.unparse(call.func) for call in ast.walk(node) if isinstance(call, ast.Call)}
                borrowed += [(path.name, node.name, name) for name in used & imported]
    assert kernels
    assert borrowed == []
