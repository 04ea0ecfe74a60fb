"""Tell whether two runs have the same data and settings, across processes and releases."""

import inspect
from collections.abc import Mapping
from functools import partial
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._parallel import row_blocks
from .._rows import as_numbers
from .._validation import Rows
from ._jobs import Workload
from ._models import is_net

Signature = dict[str, str]

# These change no result, or are replaced in every member.
_IGNORED = {"device", "memory", "n_jobs", "random_state", "verbose", "warm_start"}
_DEEPEST = 12


def sign_run(estimator: Any, work: Workload, **settings: Any) -> Signature:
    """Digest each thing that a run's members depend on, under the name that the user knows."""
    is_validated = work.X_scored is not work.X
    given_splits = work.splits if work.is_out_of_fold else None
    parts = {
        "X": _describe_rows(work.X),
        "y": _describe([work.classes.tolist(), work.codes]),
        "X_val": _describe_rows(work.X_scored) if is_validated else "",
        "y_val": _describe(work.scored_codes) if is_validated else "",
        "estimator": _describe(estimator),
        "cv": _describe(given_splits or work.n_folds),
    } | {name: _describe(value) for name, value in settings.items()}
    return {name: sha256(text.encode()).hexdigest() for name, text in parts.items()}


def _describe_rows(X: Rows) -> str:
    numbers = as_numbers(X)
    parts = [numbers.indptr, numbers.indices, numbers.data] if sparse.issparse(X) else [numbers]
    return _describe([np.shape(X), parts, list(X.columns) if isinstance(X, pd.DataFrame) else []])


def _digest(array: Any) -> str:
    digest, cells = sha256(), np.atleast_1d(array)
    for rows in row_blocks(len(cells), 2**20 * len(cells) // max(1, cells.size)):
        digest.update(np.ascontiguousarray(cells[rows], "<f8").data)
    return f"{cells.shape}{digest.hexdigest()}"


def _describe(value: Any, depth: int = 0) -> str:
    """Spell out `value` with no memory address, and with no default that a release may add."""
    inner = partial(_describe, depth=depth + 1)
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str | bytes | range | slice):
        return repr(value)
    if depth > _DEEPEST:
        return "..."
    if hasattr(value, "detach") and hasattr(value, "numpy"):
        return _digest(value.detach().cpu().double().numpy())
    if isinstance(value, np.ndarray | pd.Index):
        return _digest(value) if value.dtype.kind in "biuf" else inner(value.tolist())
    if isinstance(value, list | tuple):
        return f"[{','.join(map(inner, value))}]"
    if isinstance(value, set | frozenset):
        return inner(sorted(map(inner, value)))
    if isinstance(value, Mapping | pd.Series):
        return inner(sorted(f"{inner(key)}={inner(item)}" for key, item in value.items()))
    if isinstance(value, partial):
        return inner([value.func, value.args, value.keywords])
    if inspect.isfunction(value) and "<" in value.__qualname__:  # a lambda or a local function
        code, cells = value.__code__, value.__closure__ or ()
        return inner(
            [code.co_code, code.co_consts, code.co_names, [c.cell_contents for c in cells]]
        )
    if isinstance(value, type) or inspect.isroutine(value) or isinstance(value, np.ufunc):
        return value.__name__
    return type(value).__name__ + inner(_settings(value))


def _settings(value: Any) -> Any:
    if hasattr(value, "named_buffers"):
        from ..networks import resettable_layers

        # Most of an instance's weights are drawn anew, both by its maker and for each member.
        drawn = {id(w) for layer in resettable_layers(value) for w in layer.parameters(False)}
        tensors = [*value.named_parameters(), *value.named_buffers()]
        return [repr(value), {name: w for name, w in tensors if id(w) not in drawn}]
    is_estimator = hasattr(value, "__sklearn_tags__")
    given = value.get_params(deep=False) if is_estimator else getattr(value, "__dict__", {})
    defaults: dict[str, Any] = {}
    for kind in reversed(type(value).__mro__ if is_net(value) else [type(value)]):
        if inspect.isfunction(init := vars(kind).get("__init__")):
            defaults |= {k: p.default for k, p in inspect.signature(init).parameters.items()}
    return {
        name: item
        for name, item in given.items()
        if not (name.startswith("_") or name.endswith("_") or name in _IGNORED)
        and not (name in defaults and _is_default(item, defaults[name]))
    }


def _is_default(value: Any, default: Any) -> bool:
    return type(value) is type(default) and _describe(value, _DEEPEST - 2) == _describe(
        default, _DEEPEST - 2
    )
