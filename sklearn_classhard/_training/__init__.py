"""Fit seeded copies of a classifier, whatever the order of the rows and the names of the labels."""

from ._checkpoint import Checkpoint
from ._jobs import Workload
from ._models import check_classifier, inherit_input_tags, last_step, mean_proba, shape_for
from ._signature import Signature, sign_estimator, sign_run
from ._trainer import DYNAMICS, Member, Trainer, draw_seed

__all__ = [
    "DYNAMICS",
    "Checkpoint",
    "Member",
    "Signature",
    "Trainer",
    "Workload",
    "check_classifier",
    "draw_seed",
    "inherit_input_tags",
    "last_step",
    "mean_proba",
    "shape_for",
    "sign_estimator",
    "sign_run",
]
