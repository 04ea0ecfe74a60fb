"""The whole study in one call."""

from ._result import Analysis
from ._study import analyze

__all__ = ["Analysis", "analyze"]
