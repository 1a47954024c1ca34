import subprocess
import sys

SCRIPT = """
import sys
import numba
import numpy as np
from caifeng.filters.codepoints import kernel

def fill(values):
    for at, value in enumerate(values[1:]):
        values[at] = value

values = np.arange(3)
(numba.njit(cache=True) if sys.argv[1] == "numba" else kernel)(fill)(values)
print(*values, "compiler" if "numba.np.linalg" in sys.modules else "saved")
"""


def test_a_saved_kernel_loads_without_the_compiler_and_never_from_plain_numba(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    printed = [
        subprocess.check_output([sys.executable, script, way], text=True).strip()
        for way in ("numba", "kernel", "kernel")
    ]
    assert printed == ["1 2 2 compiler", "1 2 2 compiler", "1 2 2 saved"]
