"""Warnings and errors of this package."""

__all__ = ["ConstantInputWarning", "DivergenceError"]


class ConstantInputWarning(UserWarning):
    """A correlation is reported as 0 because one side is the same for every class."""


class DivergenceError(RuntimeError):
    """Training a network gave a loss that is NaN or infinite."""
