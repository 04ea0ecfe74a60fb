"""Find which samples and classes are hard for a classifier."""

from importlib import import_module
from types import ModuleType

from . import complexity, datasets, exceptions
from .analysis import Analysis, analyze
from .bias import ClassStability, EnsembleClassBias, class_stability
from .complexity import ComplexityProfile
from .embedding import NetworkEmbedding, PatchEmbedding
from .forecast import ClassBiasForecaster, suspect_labels
from .hardness import (
    EL2N,
    CentroidDistance,
    CentroidDistanceRatio,
    ClassBalance,
    ClassLikelihood,
    ClassLikelihoodDifference,
    DataTypology,
    DisjunctClassPercentage,
    DisjunctSize,
    GaussianCurvature,
    HardnessPartitioner,
    HardnessProfile,
    Harmfulness,
    InstanceHardness,
    IntraExtraRatio,
    KDisagreeingNeighbors,
    LocalSetCardinality,
    LocalSetRadius,
    Margin,
    MaxOverlapDepth,
    MeanCurvature,
    MeanDistanceRatio,
    MeanOtherClassDistance,
    MeanOverlapDepth,
    MeanSameClassDistance,
    MinDistanceRatio,
    MinorityValue,
    MinOtherClassDistance,
    MinOverlapDepth,
    MinSameClassDistance,
    NearestNeighborError,
    NeighborhoodImpurity,
    OtherCentroidDistance,
    OverlappingFeatures,
    PrunedTreeDepth,
    SelfConfidence,
    SpanningTreeEnemies,
    UnprunedTreeDepth,
    Usefulness,
    class_geometry,
)
from .instance_space import InstanceSpace, describe_hard_rows
from .metafeatures import MetaFeatures
from .sampling import HardnessPruner, HardnessResampler
from .scoring import ClassHardnessScorer, held_out_score, search_p_value

__version__ = "0.2.0"

__all__ = [
    "EL2N",
    "Analysis",
    "CentroidDistance",
    "CentroidDistanceRatio",
    "ClassBalance",
    "ClassBiasForecaster",
    "ClassHardnessScorer",
    "ClassLikelihood",
    "ClassLikelihoodDifference",
    "ClassStability",
    "ComplexityProfile",
    "DataTypology",
    "DisjunctClassPercentage",
    "DisjunctSize",
    "EnsembleClassBias",
    "GaussianCurvature",
    "HardnessPartitioner",
    "HardnessProfile",
    "HardnessPruner",
    "HardnessResampler",
    "Harmfulness",
    "InstanceHardness",
    "InstanceSpace",
    "IntraExtraRatio",
    "KDisagreeingNeighbors",
    "LocalSetCardinality",
    "LocalSetRadius",
    "Margin",
    "MaxOverlapDepth",
    "MeanCurvature",
    "MeanDistanceRatio",
    "MeanOtherClassDistance",
    "MeanOverlapDepth",
    "MeanSameClassDistance",
    "MetaFeatures",
    "MinDistanceRatio",
    "MinOtherClassDistance",
    "MinOverlapDepth",
    "MinSameClassDistance",
    "MinorityValue",
    "NearestNeighborError",
    "NeighborhoodImpurity",
    "NetworkEmbedding",
    "OtherCentroidDistance",
    "OverlappingFeatures",
    "PatchEmbedding",
    "PrunedTreeDepth",
    "SelfConfidence",
    "SpanningTreeEnemies",
    "UnprunedTreeDepth",
    "Usefulness",
    "analyze",
    "class_geometry",
    "class_stability",
    "complexity",
    "datasets",
    "describe_hard_rows",
    "exceptions",
    "held_out_score",
    "search_p_value",
    "suspect_labels",
]


def __getattr__(name: str) -> ModuleType:
    # `networks` loads torch, so it waits until someone asks for it.
    if name == "networks":
        return import_module(f"{__name__}.networks")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
