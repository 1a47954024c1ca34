"""A user's own function as a stage."""

import inspect
import pickle
import secrets
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import pyarrow as pa
import pyarrow.compute as pc

from caifeng import CaifengError
from caifeng.filters.verdicts import Verdicts
from caifeng.pipeline.settings.own_stage import Function, OwnStage
from caifeng.pipeline.stages.funnel import Judged
from caifeng.pipeline.stages.stage import Setup, Stage, part_by_part
from caifeng.pipeline.storage.signatures import Code, sign

DROPPED = "dropped"  # the reason of a row that a mask leaves out
_ONE_AT_A_TIME = threading.RLock()  # a user's function need not be safe for threads


def own_stage(name: str, own: OwnStage) -> Stage:
    def judge(rows: pa.Table, _: Setup) -> Judged:
        if not len(rows):
            return Judged.of(rows, Verdicts(pa.nulls(0, pa.string())))
        frame = rows.to_pandas()
        with _ONE_AT_A_TIME:
            function = _function(name, own)
            with _blamed_on(name):
                answer = function(frame, **own.arguments)
        return Judged.of(rows, _verdicts(name, answer, len(rows)))

    def signature(*_: object) -> object:
        if callable(own.function):
            return versioned(own).version, sorted(own.arguments.items())
        path, attribute = _locate(name, own)[1:]
        return sign(path.read_bytes()), attribute, sorted(own.arguments.items())

    return Stage(
        name=name, judge=part_by_part(judge), code=Code(("pipeline.stages.own",)), signature=signature
    )


def versioned(own: OwnStage) -> OwnStage:
    """Give a function that came as itself a version: of its file, and of the values that it refers to."""
    if own.version or not callable(own.function):
        return own
    module = inspect.getmodule(getattr(own.function, "func", own.function))
    file = Path(getattr(module, "__file__", None) or "")
    try:
        state = cloudpickle.dumps((own.function, own.arguments))
    except (pickle.PicklingError, TypeError):  # then a change cannot be seen, so each run redoes the stage
        state = secrets.token_bytes()
    return replace(own, version=sign(state, file.is_file() and file.read_bytes()))


def _locate(name: str, own: OwnStage) -> tuple[str, Path, str]:
    """The module's name, its file, and the function's name in it."""
    text = str(own.function)
    place, _, attribute = text.rpartition(":" if ":" in text else ".")
    is_file = place.endswith(".py")
    folder = str((own.folder / place).parent.resolve() if is_file else own.folder.resolve())
    if folder not in sys.path:
        sys.path.append(folder)  # so that it can import the modules beside it
    if is_file:
        module, path = f"caifeng_stage_{Path(place).stem}", own.folder / place
    elif (beside := own.folder / f"{place.replace('.', '/')}.py").is_file():
        module, path = place, beside  # another project of this process may have a module of that name
    else:
        with _blamed_on(name):  # finding a module imports the packages above it
            spec = find_spec(place)
        module, path = place, Path(spec.origin if spec and spec.origin else place)
    if not path.is_file():
        raise CaifengError(f"[stages.{name}] names {path}, which is not there. Mend its function.")
    return module, path, attribute


def _function(name: str, own: OwnStage) -> Function:
    if callable(own.function):
        return own.function
    module, path, attribute = _locate(name, own)
    source = path.read_bytes()
    with _blamed_on(name):
        function: Function | None = getattr(_module(module, path.resolve(), source), attribute, None)
    if not callable(function):
        raise CaifengError(f"[stages.{name}] names {attribute}, but {path} has no such function.")
    return function


@lru_cache
def _module(name: str, path: Path, source: bytes) -> ModuleType:
    """Run the very bytes that were signed. An import could give an earlier version of the file."""
    spec = spec_from_file_location(name, path)
    assert spec
    module = module_from_spec(spec)
    sys.modules.setdefault(name, module)
    exec(compile(source, path, "exec"), vars(module))
    return module


@contextmanager
def _blamed_on(name: str) -> Iterator[None]:
    """Turn an exception of the user's code into an error that names the stage and shows their frames."""
    try:
        yield
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
        failure = CaifengError(f"the stage {name} failed with {type(error).__name__}: {error}")
        if frames:
            failure.add_note(
                "".join(["Traceback (most recent call last):\n", *traceback.format_list(frames)])
            )
        raise failure from error


def _verdicts(name: str, answer: Any, size: int) -> Verdicts:
    """From a mask of the rows to keep, or from a reason for each row."""
    refusal = CaifengError(
        f"the stage {name} must return True or False for each row, or a reason or None for each row. "
        f"For {size:,} rows it returned a {type(answer).__name__} that is neither."
    )
    if getattr(answer, "ndim", 1) != 1:
        raise refusal
    if hasattr(answer, "sort_index"):  # a Series, perhaps in another order than the rows
        answer = answer.sort_index() if answer.index.isin(range(size)).all() else answer
    try:
        values = pa.chunked_array([answer]) if isinstance(answer, pa.Array) else answer
        if not isinstance(values, pa.ChunkedArray):
            values = pa.chunked_array([pa.array(answer, from_pandas=True)])
    except (pa.ArrowException, TypeError, ValueError):
        raise refusal from None
    values = values.combine_chunks()
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if len(values) != size or isinstance(answer, str):
        raise refusal
    if pa.types.is_boolean(values.type):
        return Verdicts.from_masks(**{DROPPED: pc.invert(values.fill_null(False))})
    if values.null_count == size:
        return Verdicts(pa.nulls(size, pa.string()))
    if values.type not in (pa.string(), pa.large_string()):
        raise refusal
    reasons = values.cast(pa.string())
    return Verdicts(pc.if_else(pc.equal(reasons, ""), None, reasons))
