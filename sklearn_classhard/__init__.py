"""Find which samples and classes are hard for a classifier."""

from importlib import import_module
from types import ModuleType

from . import datasets, exceptions
from .analysis import Analysis, analyze
from .bias import ClassStability, EnsembleClassBias, class_stability
from .hardness import (
    EL2N,
    CentroidDistance,
    CentroidDistanceRatio,
    GaussianCurvature,
    HardnessPartitioner,
    HardnessProfile,
    Margin,
    MeanCurvature,
    MeanDistanceRatio,
    MeanOtherClassDistance,
    MeanSameClassDistance,
    MinDistanceRatio,
    MinOtherClassDistance,
    MinSameClassDistance,
    NearestNeighborError,
    NeighborhoodImpurity,
    OtherCentroidDistance,
    SelfConfidence,
    class_geometry,
)
from .scoring import ClassHardnessScorer, held_out_score, search_p_value

__version__ = "0.1.0"

__all__ = [
    "EL2N",
    "Analysis",
    "CentroidDistance",
    "CentroidDistanceRatio",
    "ClassHardnessScorer",
    "ClassStability",
    "EnsembleClassBias",
    "GaussianCurvature",
    "HardnessPartitioner",
    "HardnessProfile",
    "Margin",
    "MeanCurvature",
    "MeanDistanceRatio",
    "MeanOtherClassDistance",
    "MeanSameClassDistance",
    "MinDistanceRatio",
    "MinOtherClassDistance",
    "MinSameClassDistance",
    "NearestNeighborError",
    "NeighborhoodImpurity",
    "OtherCentroidDistance",
    "SelfConfidence",
    "analyze",
    "class_geometry",
    "class_stability",
    "datasets",
    "exceptions",
    "held_out_score",
    "search_p_value",
]


def __getattr__(name: str) -> ModuleType:
    # `networks` loads torch, so it waits until someone asks for it.
    if name == "networks":
        return import_module(f"{__name__}.networks")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
