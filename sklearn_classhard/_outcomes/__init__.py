"""What follows from a model's answers: the classes' recalls, their intervals, and the tiers."""

from ._accuracy import SINGLE_ROW_CLASSES, accuracy_by_class, accuracy_table, read_members
from ._offsets import fit_offsets, log_scores
from ._outcome import (
    TIERS,
    Outcome,
    arrange_answers,
    beats_guessing,
    list_columns_by_rank,
    mean_recall,
    most_probable,
    tiers_of,
)
from ._pooling import pool_answers
from ._stability import AccuracyNoise, ClassStability, class_stability

__all__ = [
    "SINGLE_ROW_CLASSES",
    "TIERS",
    "AccuracyNoise",
    "ClassStability",
    "Outcome",
    "accuracy_by_class",
    "accuracy_table",
    "arrange_answers",
    "beats_guessing",
    "class_stability",
    "fit_offsets",
    "list_columns_by_rank",
    "log_scores",
    "mean_recall",
    "most_probable",
    "pool_answers",
    "read_members",
    "tiers_of",
]
