"""Correlate hardness with class bias."""

from ._class_bias import read_class_bias
from ._correlation import METHODS
from ._held_out import held_out_score
from ._scorer import STATISTICS, ClassHardnessScorer

__all__ = ["METHODS", "STATISTICS", "ClassHardnessScorer", "held_out_score", "read_class_bias"]
