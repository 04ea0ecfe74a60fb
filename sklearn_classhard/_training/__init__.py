"""Fit seeded copies of a classifier, whatever the order of the rows and the names of the labels.

A `FoldPlan` splits each member into jobs, one for each model. `EnsembleTrainer` groups the jobs and
gives them to an executor, which decides where they run. There a `ModelTrainer` fits them, or a
`TorchTrainer` if the classifier is a skorch net. Only `TorchTrainer` and `nets` load torch.
"""

from ._ensemble_trainer import DYNAMICS, EnsembleTrainer, Member
from ._estimators import (
    check_classifier,
    has_own_steps,
    inherit_input_tags,
    is_fitted,
    is_net,
    last_step,
    mean_proba,
    needs_numbers,
    predict,
    shape_for,
)
from ._jobs import FoldPlan, Job
from ._precision import has_bfloat16
from .checkpoint import open_run
from .checkpoint._inputs import StoredInputs
from .checkpoint._run import choose_seed
from .checkpoint._signature import (
    Signature,
    digest,
    digest_rows,
    sign_cv,
    sign_labels,
    sign_rows,
    sign_run,
    stored_as,
)

__all__ = [
    "DYNAMICS",
    "EnsembleTrainer",
    "FoldPlan",
    "Job",
    "Member",
    "Signature",
    "StoredInputs",
    "check_classifier",
    "choose_seed",
    "digest",
    "digest_rows",
    "has_bfloat16",
    "has_own_steps",
    "inherit_input_tags",
    "is_fitted",
    "is_net",
    "last_step",
    "mean_proba",
    "needs_numbers",
    "open_run",
    "predict",
    "shape_for",
    "sign_cv",
    "sign_labels",
    "sign_rows",
    "sign_run",
    "stored_as",
]
