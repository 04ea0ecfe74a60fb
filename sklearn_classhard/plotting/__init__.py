"""Displays in scikit-learn's style. Importing this loads matplotlib."""

from ._base import Display
from ._classes import ClassPairDisplay, RankIntervalDisplay, RunningAccuracyDisplay, TierDisplay
from ._measures import (
    ComplexityRadarDisplay,
    CorrelationDisplay,
    DimensionDisplay,
    ScoreCurveDisplay,
)
from ._rows import GalleryDisplay, InstanceSpaceDisplay
from ._selections import class_mean_correlations, easiest_and_hardest, radar_values

__all__ = [
    "ClassPairDisplay",
    "ComplexityRadarDisplay",
    "CorrelationDisplay",
    "DimensionDisplay",
    "Display",
    "GalleryDisplay",
    "InstanceSpaceDisplay",
    "RankIntervalDisplay",
    "RunningAccuracyDisplay",
    "ScoreCurveDisplay",
    "TierDisplay",
    "class_mean_correlations",
    "easiest_and_hardest",
    "radar_values",
]
