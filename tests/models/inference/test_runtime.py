import ctypes
import subprocess
import sys

import pytest

from caifeng.models.inference import runtime


@pytest.mark.parametrize(("platform", "driver"), [("win32", "nvcuda.dll"), ("linux", "libcuda.so.1")])
def test_a_gpu_is_found_by_the_platform_s_driver(monkeypatch, platform, driver):
    torch, loaded = pytest.importorskip("torch"), []
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: True)
        patch.setattr(ctypes, "CDLL", loaded.append)
        patch.setattr(sys, "platform", platform)
        found = runtime.has_gpu.__wrapped__()
    assert (found, loaded) == (True, [driver])


def test_without_a_driver_the_dialogue_model_imports_no_heavy_library():
    script = """
import ctypes, sys
from caifeng.models.folder import ModelFolder
from caifeng.models.inference import dialogue_model, runtime

def absent(name):
    raise OSError(name)

load, ctypes.CDLL = ctypes.CDLL, absent
assert not runtime.has_gpu()
ctypes.CDLL = load
dialogue_model.DialogueModel(ModelFolder.open())
print(sorted({"torch", "scipy", "sklearn"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
