"""Measure class bias by training ensembles."""

from ._ensemble import EnsembleClassBias

__all__ = ["EnsembleClassBias"]
