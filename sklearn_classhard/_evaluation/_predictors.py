"""Where a report's accuracies come from. To add a kind, write its class and choose it below."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from os import PathLike
from typing import ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

from .._data import LabeledData
from .._training import check_classifier, is_fitted, predict, shape_for
from .._utils import Rows, check_option, count, list_values
from ..datasets import Dataset
from ..diagnosis import FORECAST, USERS_MODEL
from ._features import Features
from ._folds import CV
from ._model_input import rows_for_fitted_model, rows_for_unfitted_model
from ._outcome import Answers, PlannedOutcome
from ._plan import EvaluationPlan, FixedRows
from ._planning import make_plan
from ._training_run import TrainingRun, draw_usual_sample
from ._training_set import TrainingSet

MODELS = ("auto", "mlp", "patches", "lenet", "resnet56")

_SMALLEST_SIDE_FOR_PATCHES = 16
# A network takes too few steps on a rarer class to learn even one that stands far apart.
_RARE_ROWS, _RARE_SHARE = 60, 0.1


@dataclass
class Predictor(ABC):
    """Turns a plan into an outcome. A subclass fills in `answer` and `describe`.

    Attributes
    ----------
    max_rows : int or None
        The most rows for an ensemble and the paper's measures, if the user has set that.
    cv : int, splitter, iterable of splits or None
        The folds, if the user has chosen them.
    is_quick : bool
        Whether the paper's measures are left out.
    name : str
        What a sentence calls the model.
    kind : str
        What a summary calls the source of the accuracies.
    is_users_model : bool
        Whether the model is the user's. Its probabilities then judge the labels.
    guessing_hint : str
        What to do if the model only guesses, and the forecast does not.
    """

    features: Features
    max_rows: int | None = None
    cv: CV | None = None
    is_quick: bool = False

    name: ClassVar[str] = USERS_MODEL
    kind: ClassVar[str]
    is_users_model: ClassVar[bool] = False
    guessing_hint: ClassVar[str] = "Check which columns the model uses, or try another model."

    def plan(self, dataset: Dataset) -> EvaluationPlan:
        """Return the plan. A model that is trained already must say on which rows."""
        return make_plan(dataset, self.features, cv=self.cv)

    def predict(self, plan: EvaluationPlan) -> PlannedOutcome:
        """Return the outcome of a plan."""
        return PlannedOutcome(plan, self.answer(plan))

    @abstractmethod
    def answer(self, plan: EvaluationPlan) -> Answers:
        """Answer the plan's scored rows, having learnt from none but its trained rows."""

    @abstractmethod
    def describe(self, plan: EvaluationPlan) -> str:
        """Say where the accuracies come from."""

    def list_settings(self) -> dict[str, object]:
        """Return what a summary records of the model."""
        return {"class_bias": self.kind}


class Forecast(Predictor):
    """The quick model that stands in for a trained one."""

    name, kind = FORECAST, "forecast"

    def answer(self, plan: EvaluationPlan) -> Answers:
        """Score the test rows, or else the training rows out of fold."""
        forecaster = plan.fit_forecaster()
        proba = forecaster.proba_ if forecaster.proba_val_ is None else forecaster.proba_val_
        return Answers(plan.scored_part[0].ids, proba, forecaster.classes_, model=forecaster)

    def describe(self, plan: EvaluationPlan) -> str:
        """Say that nothing was trained."""
        where = " for the test rows" if plan.is_on_test else ""
        text = (
            f"Accuracies are forecast{where} without training: trust their order more than their "
            "level."
        )
        if plan.dataset.vectors is None or plan.is_on_test:
            return text
        return f"{text} They are too good if your vectors were trained on these labels."


class GivenPredictions(Predictor):
    """The answers of a model that the user has trained and run."""

    kind, is_users_model = "predictions", True
    guessing_hint = "Check that the predictions are in the order of the rows."

    def plan(self, dataset: Dataset) -> EvaluationPlan:
        """Score the rows that have a prediction."""
        return make_plan(dataset, self.features, FixedRows(self.read(dataset).ids))

    def answer(self, plan: EvaluationPlan) -> Answers:
        """Return the data set's predictions."""
        return self.read(plan.dataset)

    def describe(self, plan: EvaluationPlan) -> str:
        """Say that the model is the user's."""
        where = " on the test rows" if plan.is_on_test else ""
        return f"Accuracies are those of your model's predictions{where}."

    @staticmethod
    def read(dataset: Dataset) -> Answers:
        """Return the answers that a data set holds. A predicted label is one vote.

        A tie goes to the first class in sorted order, as it does in a classifier's `predict`.
        """
        given = dataset.predictions
        if given is None:
            raise ValueError("The data set holds no predictions.")
        ids = given.index.to_numpy()
        if isinstance(given, pd.DataFrame):
            proba = given.to_numpy()
            return Answers(ids, proba, given.columns.to_numpy(), proba.argmax(axis=1))
        predicted, labels = pd.factorize(given)
        votes = np.eye(len(labels))[predicted]
        return Answers(ids, votes, np.asarray(labels), has_probabilities=False)


@dataclass(kw_only=True)
class FittedModel(GivenPredictions):
    """A model that the user has trained, which answers the test rows here."""

    model: BaseEstimator

    guessing_hint = Predictor.guessing_hint

    def plan(self, dataset: Dataset) -> EvaluationPlan:
        """Score the test rows."""
        return make_plan(dataset, self.features, FixedRows(dataset.ids[dataset.is_test]), self.cv)

    def answer(self, plan: EvaluationPlan) -> Answers:
        """Run the model on the test rows."""
        rows, data = plan.scored_part
        known = np.asarray(self.model.classes_)
        own, theirs = set(plan.training.classes), set(known)
        # Labels from 1 up would mostly match a model's codes from 0 up, but each the wrong one.
        is_encoded = theirs == set(range(len(own))) and theirs != own
        if is_encoded or own.isdisjoint(theirs):
            raise ValueError(
                f"The model's classes are {list_values(known)}, and the data's "
                f"{list_values(plan.training.classes)}. Give the labels as the model knows them."
            )
        X = shape_for(self.model, rows_for_fitted_model(self.model, plan.restore_time(rows), data))
        predicted, proba = predict(self.model, X, known)
        return Answers(rows.ids, proba, known, predicted, hasattr(self.model, "predict_proba"))


@dataclass(kw_only=True)
class _Ensemble(Predictor):
    """A model that is trained here, several times over."""

    run: TrainingRun

    kind = "ensemble"

    def plan(self, dataset: Dataset) -> EvaluationPlan:
        """Return today's plan, or the one that a checkpoint's run started with."""
        return self.run.start(dataset, self.features, self.max_rows, self.cv, self.prepare)

    def answer(self, plan: EvaluationPlan) -> Answers:
        """Train the members, or those that a checkpoint lacks."""
        return self.run.finish(self.features)

    @abstractmethod
    def prepare(self, plan: EvaluationPlan) -> TrainingSet:
        """Return the rows to train on and to score, in the form that the model takes."""

    def list_settings(self) -> dict[str, object]:
        """Add the kind of model, and the number of members."""
        used = {"model": self.run.rows.model, "n_estimators": self.run.n_estimators}
        return super().list_settings() | used

    def _describe_rows(self, plan: EvaluationPlan) -> str:
        where = "on the test rows" if plan.is_on_test else "out of fold"
        n_rows = len(np.unique(self.run.rows.ids))
        is_sample = n_rows < len(plan.training) - (plan.test.leaks.sum() if plan.test else 0)
        return f"measured {where}" + (f", from a sample of {n_rows:,} rows" if is_sample else "")


class Networks(_Ensemble):
    """One of the package's own networks."""

    name = "the ensemble"

    def prepare(self, plan: EvaluationPlan) -> TrainingSet:
        """Make features of a sample, in which the rows of a rare class are repeated."""
        name = self._choose_network(plan.training)
        takes_pixels = self.features.sees_pixels(plan.training) and name != "patches"

        def convert(rows: Dataset, data: LabeledData) -> Rows:
            return data.X if takes_pixels else plan.embed(data)

        sample = draw_usual_sample(plan, self.max_rows)
        rows = TrainingSet.gather(name, plan, sample, convert)
        sizes = rows.training.sizes
        wanted = min(_RARE_ROWS, _RARE_SHARE * sizes.max())
        return rows.repeat(np.ceil(wanted / sizes).astype(np.int64)[rows.training.codes])

    def describe(self, plan: EvaluationPlan) -> str:
        """Name the network."""
        name = self.run.rows.model
        kind = {"lenet": "LeNet", "resnet56": "ResNet-56"}.get(name, "small network")
        features = " on patch features" if name == "patches" else ""
        return (
            f"Accuracies are those of an ensemble of {count(self.run.n_estimators, kind)}"
            f"{features}, {self._describe_rows(plan)}."
        )

    def _choose_network(self, data: LabeledData) -> str:
        name, sees_pixels = str(self.run.model), self.features.sees_pixels(data)
        if not sees_pixels and name not in ("auto", "mlp"):
            raise ValueError(
                f"The model {name!r} needs images, and no embedding; other data takes 'mlp'."
            )
        if name != "auto":
            return name
        sides = sorted(data.X.shape[1:])[-2:]  # the third, if any, is the channels
        return "patches" if sees_pixels and min(sides) >= _SMALLEST_SIDE_FOR_PATCHES else "mlp"


class UnfittedModel(_Ensemble):
    """A classifier or pipeline of the user's, which is trained here."""

    is_users_model = True

    def prepare(self, plan: EvaluationPlan) -> TrainingSet:
        """Give the model all rows, unless the user has set a limit."""

        def convert(rows: Dataset, data: LabeledData) -> Rows:
            return rows_for_unfitted_model(self.run.model, rows, data, plan)

        sample = plan.training.draw(self.max_rows or len(plan.training), self.features.seed)
        return TrainingSet.gather("own", plan, sample, convert)

    def describe(self, plan: EvaluationPlan) -> str:
        """Say that the model is the user's."""
        return f"Accuracies are those of your model, {self._describe_rows(plan)}."


def choose_predictor(
    dataset: Dataset,
    features: Features,
    *,
    cv: CV | None,
    quick: bool,
    model: str | BaseEstimator,
    n_estimators: int | None,
    max_rows: int | None,
    checkpoint: str | PathLike[str] | None,
) -> Predictor:
    """Return the predictor that the arguments of `make_report` ask for."""
    has_predictions = dataset.predictions is not None
    if quick and has_predictions:
        raise ValueError("A quick report forecasts the class bias, so predictions would go unused.")
    if cv is not None and has_predictions:
        raise ValueError("Your predictions come from folds of their own, so cv would go unused.")
    if isinstance(model, str):
        check_option("model", model, MODELS)
        if has_predictions:
            return GivenPredictions(features, max_rows, cv)
        # The small networks are slower than the forecast, and often worse.
        wants_networks = model != "auto" or n_estimators is not None or checkpoint is not None
        if quick or not wants_networks:
            return Forecast(features, max_rows, cv, is_quick=quick)
        return Networks(
            features, max_rows, cv, run=TrainingRun(model, n_estimators or 10, checkpoint)
        )
    check_classifier(model)
    if quick or has_predictions:
        raise ValueError("With quick=True or predictions, your model would go unused.")
    if is_fitted(model) and dataset.test is not None:
        return FittedModel(features, max_rows, cv, model=model)
    if isinstance(model, FrozenEstimator):
        raise ValueError(
            "A frozen model needs test rows, X_val and y_val. If it was not trained on X, pass its "
            "probabilities for X as predictions."
        )
    return UnfittedModel(
        features, max_rows, cv, run=TrainingRun(model, n_estimators or 1, checkpoint)
    )
