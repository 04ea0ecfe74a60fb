"""What a report works out from its outcome. Each part is made when it is first needed."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from .._data import LabeledData
from .._evaluation import (
    EvaluationPlan,
    Omissions,
    PlannedOutcome,
    Predictor,
    draw_usual_sample,
    list_notes,
)
from .._outcomes import Outcome, beats_guessing
from .._utils import Ints, Marks
from ..analysis import Analysis
from ..complexity import ComplexityProfile
from ..datasets import Dataset, Role
from ..diagnosis import Calls, ClassDiagnosis, Subject
from ..forecast import ClassBiasForecaster
from ..instance_space import InstanceSpace
from ._labels import LabelReview
from ._leaks import Leak, find_leaks
from ._measures import MeasureComparison
from ._periods import Periods, score_periods
from ._sample_map import SampleMap
from ._shift import find_shifts

WIDE_LEAD = 0.05  # in mean recall, of one model over another

_LEVEL = 0.05
_MAPPED_ROWS = 2_500
_LEAST_CONFUSION = 5e-4
_FEWEST_COMPARED = 5  # classes


@dataclass(eq=False)
class Study:
    """The parts of a report on one `outcome`, which `predictor` gave."""

    outcome: PlannedOutcome
    predictor: Predictor
    _omissions: Omissions = field(default_factory=Omissions)

    @property
    def plan(self) -> EvaluationPlan:
        """Which rows were trained on and scored, and why."""
        return self.outcome.plan

    @cached_property
    def notes(self) -> list[str]:
        """What was done to the input."""
        return list_notes(self.plan)

    @property
    def rows(self) -> Dataset:
        """The training rows, as the user knows them."""
        return self.plan.dataset.training

    @property
    def is_real(self) -> Marks:
        """Marks the training rows that were not made up, which alone are evidence of anything."""
        return ~self.plan.ties.is_made_up

    @cached_property
    def data(self) -> LabeledData:
        """The training rows as a person reads them, in the order and blocks that models see."""
        return self.plan.training.with_rows(self.rows.add_calendar(self.rows.X, self.rows))

    @cached_property
    def scored_data(self) -> LabeledData:
        """The scored rows as a person reads them."""
        outcome = self.outcome
        if outcome.covers_training_rows:
            return self.data
        return outcome.data.with_rows(self.rows.add_calendar(outcome.rows.X, outcome.rows))

    @cached_property
    def forecaster(self) -> ClassBiasForecaster:
        """The forecaster of the training rows."""
        if isinstance(self.outcome.model, ClassBiasForecaster):
            return self.outcome.model
        return self.plan.fit_forecaster()

    @cached_property
    def forecast(self) -> Outcome:
        """What the forecast makes of every training row."""
        if self.is_forecast and self.outcome.covers_training_rows:
            return self.outcome
        return Outcome(self.forecaster.proba_, self.data)

    @property
    def is_forecast(self) -> bool:
        """Whether the accuracies are the forecast's."""
        return isinstance(self.outcome.model, ClassBiasForecaster)

    @property
    def by_row(self) -> Outcome:
        """What the training rows' hardness comes from. That takes probabilities for each."""
        is_whole = self.outcome.covers_training_rows and self.outcome.has_probabilities
        return self.outcome if is_whole else self.forecast

    @property
    def judges_by_user(self) -> bool:
        """Whether the user's model judges the labels. The forecast does it better than our nets."""
        return self.predictor.is_users_model and self.by_row is self.outcome

    @cached_property
    def has_too_few_units(self) -> bool:
        """Whether the answers would beat guessing, if only each row were a group of its own."""
        outcome = self.outcome
        if outcome.data.groups is None or not outcome.only_guesses:
            return False
        answers = outcome.predicted[:, None] == np.arange(len(outcome.recall))
        return beats_guessing(answers.astype(np.float32), outcome.data.with_groups(None))

    @cached_property
    def only_model_guesses(self) -> bool:
        """Whether the model guesses although the forecast does not, so the data is not to blame."""
        if self.is_forecast or not self.outcome.only_guesses:
            return False
        return beats_guessing(self.subject.forecast.proba, self.outcome.data)

    @cached_property
    def only_split_guesses(self) -> bool:
        """Whether the usual folds show a skill that the test rows or the user's folds do not."""
        if not self.outcome.only_guesses or self.subject.is_out_of_fold or self.only_model_guesses:
            return False
        return beats_guessing(self.subject.forecast_of_training.proba, self.subject.real_training)

    @property
    def lead_over_forecast(self) -> float:
        """By how much the model's mean recall is above the forecast's on the same rows."""
        return float(self.outcome.recall.mean() - self.subject.forecast.recall.mean())

    @cached_property
    def periods(self) -> Periods | None:
        """Each class's recall by period, if the rows have times."""
        return score_periods(self.outcome)

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Each training row's class, hardness and tier."""
        return self.by_row.list_samples(self.data)

    @cached_property
    def review(self) -> LabelReview:
        """The verdicts on the training rows' labels."""
        users = self.outcome.proba if self.judges_by_user else None
        forecaster = self.forecaster
        return LabelReview(self.data, forecaster.proba_, forecaster._members, users, self.is_real)

    @property
    def contenders(self) -> pd.Index:
        """The classes that could be the hardest, as no other is clearly harder.

        Any of the others may look harder by luck, so the tests follow Holm's method.
        """
        table, harder_than = self.outcome.stability.classes, self.outcome.stability.harder_than
        chances = (1 - harder_than.max()).sort_values()
        is_out = (chances < _LEVEL / np.arange(len(table), 0, -1)).cummin()
        is_open = ~is_out.reindex(table.index)
        return table.index[
            is_open | (table["rank_low"] == 1) | (table["rank"] == table["rank"].min())
        ]

    @cached_property
    def worst_rivals(self) -> pd.DataFrame:
        """The class that each class is most often taken for, if one stands out, and how often."""
        confusion = self.outcome.confusion
        others = confusion.mask(np.eye(len(confusion), confusion.shape[1], dtype=bool), -1)
        rate = others.max(axis=1)
        is_clear = (rate >= _LEAST_CONFUSION) & (others.eq(rate, axis=0).sum(axis=1) == 1)
        rival = others.idxmax(axis=1).astype(object).where(is_clear)
        return pd.DataFrame({"confused_with": rival, "confusion_rate": rate})

    @cached_property
    def subject(self) -> Subject:
        """The outcome, beside what the forecast makes of the same rows."""
        has_cv = self.predictor.cv is not None
        return Subject(
            self.outcome,
            self.predictor.name,
            self.scored_data,
            self.outcome.positions,
            self.plan.training,
            self.plan.scored_test,
            self.forecaster,
            self.review.verdicts["suspect"].to_numpy(),
            self.is_real,
            is_series=self.plan.ties.places is not None,
            in_usual_folds=self.plan.fit_forecaster_in_usual_folds() if has_cv else None,
        )

    @cached_property
    def measured(self) -> Ints:
        """The rows that the paper's measures use."""
        return draw_usual_sample(self.plan, self.predictor.max_rows)

    @cached_property
    def mapped(self) -> Ints:
        """The rows that the instance space and the complexity measures use."""
        return self.data.draw(_MAPPED_ROWS, self.plan.features.seed)

    @cached_property
    def leaks(self) -> list[Leak]:
        """The columns that give the label away."""
        # The hour is always known in time.
        features, training = self.plan.features, self.plan.drop_calendar(self.plan.training)
        if not features.sees_columns(training):
            return []
        found = self._omissions.attempt(
            "The search for leaks",
            lambda: find_leaks(training.take(np.flatnonzero(self.is_real)), features.seed),
        )
        return found or []

    @cached_property
    def diagnosis(self) -> ClassDiagnosis | None:
        """Why the classes are hard."""
        return self._omissions.attempt("The diagnosis", self._diagnose)

    @cached_property
    def shifts(self) -> pd.Series | None:
        """The classes whose test rows look different, and how much."""
        return self._omissions.attempt(
            "The comparison of test and training rows", self._find_shifts
        )

    @cached_property
    def measures(self) -> MeasureComparison | None:
        """The comparison of the paper's measures, ready to run, unless the report is quick."""
        if self.predictor.is_quick:
            return None
        return self._omissions.attempt(
            MeasureComparison.NAME, lambda: MeasureComparison(self.outcome, self.measured)
        )

    @property
    def shows_measures(self) -> bool:
        """Whether the measures' correlations with the accuracies could mean anything."""
        return len(self.outcome.recall) >= _FEWEST_COMPARED and not self.outcome.only_guesses

    @cached_property
    def analysis(self) -> Analysis | None:
        """How well the paper's measures predict the accuracies, if the report shows that."""
        if self.measures is None or not self.shows_measures:
            return None
        return self._omissions.attempt(MeasureComparison.NAME, self.measures.run)

    @cached_property
    def space(self) -> InstanceSpace | None:
        """The instance space of the mapped rows."""
        return self._omissions.attempt("The instance space", lambda: self._map.fit_space())

    @cached_property
    def complexity(self) -> ComplexityProfile | None:
        """The complexity measures of the mapped rows."""
        return self._omissions.attempt("The complexity chart", lambda: self._map.fit_complexity())

    @property
    def omissions(self) -> Omissions:
        """The parts that failed, once all have been tried."""
        _ = self.leaks, self.diagnosis, self.shifts, self.analysis, self.space, self.complexity
        return self._omissions

    @cached_property
    def _map(self) -> SampleMap:
        return SampleMap(self.plan.training.take(self.mapped), self.plan.features)

    def _diagnose(self) -> ClassDiagnosis:
        rows, plan, features = self.outcome.rows, self.plan, self.plan.features
        described = rows.columns(Role.METADATA)
        is_embedded = rows.vectors is not None or features.picture_model is not None
        is_users = self.predictor.is_users_model and self.outcome.has_probabilities
        groups = None if self.data.groups is None else "groups"
        if plan.trial:  # test rows have no folds, and no groups to go with these
            groups = None if plan.is_on_test else 'report.samples["fold_group"].values'
        is_changed = bool(plan.trial or plan.training.folds or rows.columns(Role.IDENTIFIER))
        calls = Calls(
            features.embedding,
            rows="vectors" if is_embedded else "X",
            groups=groups,
            groups_val=None if plan.trial or not groups else "groups_val",
            has_test_rows=plan.is_on_test,
            has_proba=self.judges_by_user,
            has_proba_val=is_users and plan.is_on_test,
            is_model_fitted=plan.fixed is not None,
            needs_report=is_changed or (is_users and rows.predictions is None),
            has_made_up_rows=not self.is_real.all(),
        )
        numbers = pd.Index(rows.numbers, name="test row" if plan.is_on_test else "row")
        metadata = rows.table[described].set_axis(numbers) if described else None
        diagnosis = ClassDiagnosis(features.embedding, random_state=features.seed)
        return diagnosis._diagnose(self.subject, calls, metadata, rows.private)

    def _find_shifts(self) -> pd.Series | None:
        training, test, forecaster = self.plan.training, self.plan.test, self.forecaster
        if test is None:
            return None
        sides = [
            (data.with_rows(forecaster._check_rows(data.X, reset=False)), is_usable)
            for data, is_usable in [
                (training, self.is_real & ~test.leaks),
                (test.data, ~test.is_made_up),
            ]
        ]
        return find_shifts(sides, forecaster._surrogate.space, self.plan.features.seed)
