"""Train a report's ensemble. A checkpoint keeps its rows, so that reading is free to change."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from os import PathLike

import numpy as np
from sklearn.base import BaseEstimator

from .._data import locate_labels
from .._training import StoredInputs, digest, sign_cv, sign_labels
from .._utils import Ints
from ..bias import EnsembleClassBias
from ..datasets import Dataset
from ..exceptions import LeakyFoldsWarning
from ._features import Features
from ._folds import CV
from ._migration import recover_training_set
from ._origin import digest_origin
from ._outcome import Answers
from ._plan import EvaluationPlan
from ._planning import make_plan
from ._training_set import TrainingSet

_USUAL_ROWS, _USUAL_IMAGES, _USUAL_ROWS_A_CLASS = 20_000, 10_000, 50


def draw_usual_sample(plan: EvaluationPlan, max_rows: int | None) -> Ints:
    """Return the training rows for the networks and the paper's measures."""
    usual = _USUAL_IMAGES if plan.dataset.X.ndim > 2 else _USUAL_ROWS
    usual = max(usual, _USUAL_ROWS_A_CLASS * len(plan.training.classes))
    return plan.training.draw(max_rows or usual, plan.features.seed)


class TrainingRun:
    """An ensemble of a network that has this name, or of the user's model.

    Attributes
    ----------
    rows : TrainingSet
        What it trains on and scores, once it has been started.
    """

    rows: TrainingSet

    def __init__(
        self, model: str | BaseEstimator, n_estimators: int, checkpoint: str | PathLike[str] | None
    ) -> None:
        self.model, self.n_estimators, self.checkpoint = model, n_estimators, checkpoint
        self._unsaved: StoredInputs | None = None
        self._has_lost_class = False

    def start(
        self,
        dataset: Dataset,
        features: Features,
        max_rows: int | None,
        cv: CV | None,
        prepare: Callable[[EvaluationPlan], TrainingSet],
    ) -> EvaluationPlan:
        """Settle the rows, and return their plan. A checkpoint's own rows come before today's."""
        if self.checkpoint is None:
            plan = make_plan(dataset, features, cv=cv)
            self.rows = prepare(plan)
            return plan
        name = self.model if isinstance(self.model, str) else "own"
        settings = [name, features.embedding, features.picture_model, features.seed, max_rows]
        if cv is not None:
            cv = list(cv) if isinstance(cv, Iterator) else cv
            settings.append(sign_cv(cv))
        stored = StoredInputs(self.checkpoint, digest([digest_origin(dataset), settings]))
        arrays = stored.load()
        if arrays is not None:
            return self._resume(TrainingSet.from_arrays(arrays), stored, dataset, features)
        plan = make_plan(dataset, features, cv=cv)
        self.rows, self._unsaved = prepare(plan), stored
        if stored.manifest is None:
            return plan
        if stored.has_other_rows:
            # Another input may give the same rows. The ensemble checks their features.
            is_alike = stored.matches(sign_labels(self.rows.training, self.rows.test))
            rows = self.rows if is_alike else None
        else:
            # Such a run dealt its own folds.
            today = replace(self.rows, training=self.rows.training.with_folds(None))
            rows = recover_training_set(stored, today, dataset, features, self.model, max_rows)
        # If no rows fit, the ensemble refuses the folder, and says why.
        return plan if rows is None else self._resume(rows, stored, dataset, features)

    def finish(self, features: Features) -> Answers:
        """Train the members that are missing, and return their mean answers."""
        rows = self.rows
        ensemble = EnsembleClassBias(
            _make_network(rows.model) if isinstance(self.model, str) else self.model,
            n_estimators=self.n_estimators,
            checkpoint=self.checkpoint,
            device=features.device,
            random_state=features.seed,
        )
        if rows.training.folds is not None:
            ensemble.set_params(cv=rows.training.folds)
        if self._unsaved is not None:
            ensemble._save_inputs = self._save_rows
        # The plan has an alarm for such folds.
        with warnings.catch_warnings(action="ignore", category=LeakyFoldsWarning):
            ensemble.fit(rows.training, None, rows.held_out)
        ensemble._save_inputs = None  # the report hands the ensemble to the user
        ids, firsts = np.unique(rows.answered_ids, return_index=True)
        # A model with a threshold or costs does not always name its most probable class.
        is_single = not isinstance(self.model, str) and self.n_estimators == 1
        predicted = ensemble._state.last_predicted[firsts] if is_single else None
        has_probabilities = isinstance(self.model, str) or hasattr(self.model, "predict_proba")
        proba = ensemble.proba_[firsts]
        # The ensemble's own tables would list a class that the report does not have.
        shown = None if self._has_lost_class else ensemble
        return Answers(ids, proba, ensemble.classes_, predicted, has_probabilities, shown)

    def _resume(
        self, rows: TrainingSet, stored: StoredInputs, dataset: Dataset, features: Features
    ) -> EvaluationPlan:
        self.rows = rows
        plan = make_plan(rows.impose_on(dataset), features, rows.fix(stored.list_folds()))
        places = locate_labels(rows.training.classes, plan.training.classes)
        self._has_lost_class = bool((places < 0).any())
        return plan

    def _save_rows(self) -> None:
        if self._unsaved is not None and (arrays := self.rows.to_arrays()) is not None:
            self._unsaved.save(arrays)


def _make_network(name: str) -> BaseEstimator | None:
    from .. import networks

    return getattr(networks, name)() if name in ("lenet", "resnet56") else None
