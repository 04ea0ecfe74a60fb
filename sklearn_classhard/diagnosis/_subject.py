"""The errors that a diagnosis explains, beside what other models make of the same rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._data import HeldOutRows, LabeledData, locate_labels, take_rows
from .._outcomes import Outcome, arrange_answers
from .._utils import Floats, Ints, Marks, Matrix
from ..forecast import ClassBiasForecaster, Refits, list_suspects
from ._refitting import refit_on_parts

FORECAST, USERS_MODEL = "the forecast", "your model"
# The scored rows' labels helped to choose the suspects, and so gain unfairly from each one that is
# dropped. This is half of what benchmarks/comparison.py measures, as half of the rows are scored.
_OPTIMISM = 0.2


@dataclass(frozen=True, eq=False)
class Subject:
    """One outcome, and the forecast that gives a second opinion on it.

    Attributes
    ----------
    outcome : Outcome
        The answers to explain.
    model : str
        Who gave them, as a sentence names it.
    data : LabeledData
        The scored rows, as a person reads them. Its classes may be fewer than those of `training`.
    positions : ndarray
        Where they are among the `held_out` rows, or else among the training rows.
    training, held_out
        The rows as the `forecaster` was fitted on them.
    is_suspect_in_training : ndarray
        Marks the training rows whose label is suspect.
    is_real : ndarray
        Marks the training rows that were not made up. The others are trained on, but show nothing.
    is_series : bool
        Whether the rows are held out in stretches of time.
    in_usual_folds : ClassBiasForecaster or None
        The forecast in folds of its own, if the user has chosen others. Those may be too few for a
        learning curve, or train on few rows.
    """

    outcome: Outcome
    model: str
    data: LabeledData
    positions: Ints
    training: LabeledData
    held_out: HeldOutRows | None
    forecaster: ClassBiasForecaster
    is_suspect_in_training: Marks
    is_real: Marks
    is_series: bool = False
    in_usual_folds: ClassBiasForecaster | None = None

    @property
    def is_forecast(self) -> bool:
        """Whether the answers are the forecast's own."""
        return self.model == FORECAST

    @property
    def scores_all_classes(self) -> bool:
        """Whether every class of the training rows has scored rows."""
        return len(self.data.classes) == len(self.training.classes)

    @cached_property
    def training_codes(self) -> Ints:
        """The code that each scored class has among the training rows."""
        return locate_labels(self.data.classes, self.training.classes)

    @cached_property
    def forecast(self) -> Outcome:
        """What the forecast makes of the scored rows."""
        if self.is_forecast:
            return self.outcome
        of_test_rows = None if self.held_out is None else self.forecaster.proba_val_
        proba = self.forecaster.proba_ if of_test_rows is None else of_test_rows
        return Outcome(self._of_scored_rows(proba), self.data)

    @property
    def is_out_of_fold(self) -> bool:
        """Whether the scored rows are training rows, in the forecast's usual folds."""
        return self.held_out is None and self.in_usual_folds is None

    @property
    def forecaster_of_training(self) -> ClassBiasForecaster:
        """The forecaster that tells what can be learnt from the training rows."""
        return self.in_usual_folds or self.forecaster

    @cached_property
    def real_training(self) -> LabeledData:
        """The training rows that were not made up."""
        return self.training.take(np.flatnonzero(self.is_real))

    @cached_property
    def forecast_of_training(self) -> Outcome:
        """What the forecast makes of those, out of fold."""
        if self.is_out_of_fold and len(self.positions) == len(self.real_training):
            return self.forecast
        return Outcome(self.forecaster_of_training.proba_[self.is_real], self.real_training)

    @cached_property
    def members(self) -> dict[str, Floats]:
        """The probabilities that each member of the forecast's panel gives the scored rows."""
        forecaster = self.forecaster
        members = forecaster._members if self.held_out is None else forecaster._members_val
        return {name: self._of_scored_rows(proba) for name, proba in members.items()}

    @cached_property
    def is_suspect(self) -> Marks:
        """Marks the scored rows whose label is suspect."""
        if self.held_out is None:
            return self.is_suspect_in_training[self.positions]
        return self.test_verdicts["suspect"].to_numpy()

    @cached_property
    def test_verdicts(self) -> pd.DataFrame:
        """How suspect the label of each scored row is, judging by those rows alone."""
        return self.judge_labels_of(np.arange(len(self.data.classes)))

    def judge_labels_of(self, codes: Ints) -> pd.DataFrame:
        """Return the verdicts on the scored rows of some classes, as if there were no others."""
        rows = np.flatnonzero(np.isin(self.data.codes, codes))
        views = [self.forecast.proba, *self.members.values()]
        if self.model == USERS_MODEL and self.outcome.is_graded:
            views.append(self.outcome.proba)
        proba, *members = (each[np.ix_(rows, codes)] for each in views)
        return list_suspects(proba, self.data.take(rows), members=members).set_axis(rows)

    def embed(self, rows: Ints) -> Matrix:
        """Return the forecast's features of some scored rows."""
        source = self.training if self.held_out is None else self.held_out.data
        X = self.forecaster._check_rows(take_rows(source.X, self.positions[rows]), reset=False)
        fitted = self.positions[rows] if self.held_out is None else np.full(len(rows), -1)
        return self.forecaster._surrogate.embed(X, fitted)

    @cached_property
    def refits(self) -> Refits:
        """The forecast's models, ready to be fitted on other parts of their sample."""
        return Refits(self.forecaster_of_training._surrogate, self.is_real)

    @cached_property
    def change_without_suspects(self) -> tuple[Ints, Floats]:
        """Some scored rows, and how fitting without the suspects changes the forecast's hits."""
        is_kept, order = ~self.is_suspect_in_training, self.data.order
        is_usable = is_kept if self.held_out is None else is_kept & ~self.held_out.leaks
        # In a series a row's neighbours are suspects with it, so its own label would choose them.
        is_untestable = self.is_series and self.held_out is None
        if is_kept.all() or is_untestable or len(np.unique(self.training.codes[is_usable])) < 2:
            return order, np.zeros(len(order))
        if self.held_out is None:
            return self._refit_halves(is_kept)
        forecaster = clone(self.forecaster).fit(self.training.take(np.flatnonzero(is_usable)))
        proba, _ = forecaster._answer(self.held_out.data.take(self.positions))
        after = Outcome(arrange_answers(proba, forecaster.classes_, self.data)[0], self.data)
        return order, (after.is_right.astype(float) - self.forecast.is_right)[order]

    def _refit_halves(self, is_kept: Marks) -> tuple[Ints, Floats]:
        refits = self.refits
        half = max(1, refits.n_folds // 2)
        starts = range(0, refits.n_folds, half)
        after = refit_on_parts(refits, half, starts, is_kept[refits.rows])[0]
        change = after - refit_on_parts(refits, half, starts)[0] - _OPTIMISM * np.mean(~is_kept)
        places = pd.Index(self.positions).get_indexer(refits.rows)
        return places[places >= 0], change[places >= 0]

    def _of_scored_rows(self, proba: Floats) -> Floats:
        scored = proba if len(proba) == len(self.positions) else proba[self.positions]
        return arrange_answers(scored, self.forecaster.classes_, self.data)[0]
