"""Score a model honestly on a data set. A report and a comparison both go this way.

`make_plan` decides which rows train and which are scored. A `Predictor` gets its model's answers
under that plan, and returns them as a `PlannedOutcome`.
"""

from ._features import Embedding, Features, are_own_vectors
from ._folds import CV, follow_parents
from ._labeled_rows import check_size
from ._omissions import Omissions
from ._outcome import Answers, PlannedOutcome
from ._plan import EvaluationPlan, FixedRows
from ._planning import make_plan
from ._predictors import GivenPredictions, Predictor, choose_predictor
from ._reasons import describe_units, list_alarms, list_notes, name_units
from ._stretches import cut_stretches, place_in_time
from ._test_rows import TestRows
from ._training_run import draw_usual_sample

__all__ = [
    "CV",
    "Answers",
    "Embedding",
    "EvaluationPlan",
    "Features",
    "FixedRows",
    "GivenPredictions",
    "Omissions",
    "PlannedOutcome",
    "Predictor",
    "TestRows",
    "are_own_vectors",
    "check_size",
    "choose_predictor",
    "cut_stretches",
    "describe_units",
    "draw_usual_sample",
    "follow_parents",
    "list_alarms",
    "list_notes",
    "make_plan",
    "name_units",
    "place_in_time",
]
