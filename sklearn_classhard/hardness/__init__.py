"""Per-sample hardness metrics, their tiers, and the geometry of whole classes."""

from ._base import HardnessTransformer
from ._class_geometry import class_geometry
from ._geometric import (
    CentroidDistance,
    CentroidDistanceRatio,
    GaussianCurvature,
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
)
from ._model_based import EL2N, Margin, SelfConfidence
from ._partitioner import TIERS, HardnessPartitioner
from ._profile import HardnessProfile, resolve_measures

__all__ = [
    "EL2N",
    "TIERS",
    "CentroidDistance",
    "CentroidDistanceRatio",
    "GaussianCurvature",
    "HardnessPartitioner",
    "HardnessProfile",
    "HardnessTransformer",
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
    "class_geometry",
    "resolve_measures",
]
