"""Store a scikit-learn model without pickle."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._validation import Arrays, quote
from ..exceptions import CheckpointError

_TRUSTED_PACKAGES = {"numpy", "scipy", "sklearn"}


def export_model(model: Any, estimator: Any) -> Arrays:
    """Store `model`, a fitted copy of `estimator`, and raise if it could not be opened again."""
    from skops import io

    try:
        arrays = {"skops": np.frombuffer(io.dumps(model), np.uint8)}
        import_model(arrays, estimator)
    except (AttributeError, ImportError, TypeError) as error:
        raise CheckpointError(
            f"A checkpoint cannot hold this model ({error}). Replace any lambda or local class in "
            "it with one that has a name in a module, or use warm_start instead."
        ) from error
    return arrays


def import_model(arrays: Mapping[str, NDArray[Any]], estimator: Any) -> Any:
    """Undo `export_model`."""
    from skops import io

    content = arrays["skops"].tobytes()
    return io.loads(content, trusted=_trusted_types(content, estimator))


def _trusted_types(content: bytes, estimator: Any) -> list[str]:
    """Vouch for what `estimator` itself holds, and for the scientific stack's own classes."""
    from skops import io

    types = io.get_untrusted_types(data=content)
    given = io.get_untrusted_types(data=io.dumps(estimator)) if types else []
    if others := [name for name in types if name not in given and not _is_trusted_class(name)]:
        raise CheckpointError(
            f"A checkpoint cannot safely hold a model that contains {quote(others)}. Use "
            "warm_start instead, or a model from scikit-learn or skorch."
        )
    return types


def _is_trusted_class(name: str) -> bool:
    module, _, attribute = name.rpartition(".")
    if module.partition(".")[0] not in _TRUSTED_PACKAGES:
        return False
    found = getattr(sys.modules.get(module), attribute, None)
    # A module's attribute may be something that it imported from anywhere.
    return isinstance(found, type) and found.__module__ == module
