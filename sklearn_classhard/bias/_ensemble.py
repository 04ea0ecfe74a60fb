"""The ensemble whose per-class accuracy is the class bias."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from .._data import (
    as_held_out,
    as_labeled,
    check_model_input,
    encode_known_labels,
    pool_duplicates,
    take_rows,
)
from .._neighbors import FittedRowMatcher
from .._outcomes import SINGLE_ROW_CLASSES, accuracy_table, pool_answers
from .._training import (
    DYNAMICS,
    EnsembleTrainer,
    FoldPlan,
    Job,
    Member,
    Signature,
    check_classifier,
    choose_seed,
    digest,
    inherit_input_tags,
    is_net,
    last_step,
    mean_proba,
    open_run,
    shape_for,
    sign_run,
)
from .._utils import Floats, Ints, Rows, check_device, check_option, is_here, list_values

if TYPE_CHECKING:
    from .._training.nets import NetRows


@dataclass
class EnsembleState:
    """All that is kept of the members so far. Per-row results are summed, to bound the memory."""

    estimator: Any
    signature: Signature
    seed: int
    models: tuple[list[Any], ...] = ()
    hits: tuple[Ints, ...] = ()
    epoch_hits: tuple[Ints, ...] = ()
    last_predicted: Any = None
    row_hits: Any = 0
    proba: Any = 0
    dynamics: Any = 0

    def with_member(self, member: Member, codes: Ints) -> Self:
        """Return a new state with one more member, so that Ctrl-C cannot leave one half added."""
        is_right = member.predicted == codes
        state = replace(
            self,
            models=(*self.models, member.models),
            hits=(*self.hits, np.bincount(codes, is_right)),
            last_predicted=member.predicted,
            row_hits=self.row_hits + is_right,
            proba=self.proba + member.proba,
        )
        if member.epoch_hits is not None:
            state.epoch_hits += (member.epoch_hits,)
            state.dynamics = self.dynamics + member.dynamics
        return state


class EnsembleClassBias(ClassifierMixin, BaseEstimator):
    """Train a classifier many times, and measure how well it serves each class.

    Parameters
    ----------
    estimator : skorch net, scikit-learn classifier or pipeline, default=None
        The model. By default `networks.mlp()`, which sizes itself to the data.
    n_estimators : int, default=10
        The number of members. Each has its own seed, row order and folds.
    setting : {"part", "full"}, default="part"
        "part" scores each member on rows that it did not train on: the validation rows if `fit`
        gets any, else out of fold. "full" scores it on its training rows.
    cv : int or cross-validation splitter, default=5
        The folds of the part setting. An integer gives stratified folds that do not depend on the
        order of the rows. Under any `cv`, a group or a set of copies stays in one fold.
    device : {"auto", "cpu", "cuda", "cuda:N", "mps"}, default="auto"
        Where skorch nets run. "cuda" shares the members among all CUDA devices. "auto" takes a GPU
        that the net itself names, or else does as "cuda" if it can.
    n_jobs : int, default=None
        The number of models that joblib fits at once. None means 1, unless in a
        `joblib.parallel_config` context, and -1 means all processors. It has no effect on a skorch
        net, or on an estimator that holds one, because torch already uses all cores or GPUs.
    random_state : int, RandomState instance or None, default=0
        Seeds the members, and replaces any seed inside `estimator`. None draws a seed, or takes
        that of `checkpoint`.
    checkpoint : path-like, default=None
        A folder that keeps the work done, so that a run which is stopped resumes from there. It
        must be new, empty, or the checkpoint of the same data and settings, and not in use.
    warm_start : bool, default=False
        If true, `fit` keeps the members that it has and trains only those that are missing.
    record_epochs : bool, default=False
        Whether to record `epoch_accuracy_` and `dynamics_`. It needs a skorch net.

    Attributes
    ----------
    member_accuracy_ : DataFrame of shape (n_estimators, n_classes)
        Each member's share of correct predictions in each class.
    class_accuracy_ : Series of shape (n_classes,)
        Its mean over the members, by label.
    proba_ : ndarray of shape (n_scored_rows, n_classes)
        The members' mean probabilities for the scored rows. A classifier without `predict_proba`
        casts votes.
    epoch_accuracy_ : DataFrame of shape (n_epochs * n_estimators, n_classes) or None
        `member_accuracy_` after each epoch, indexed by epoch and member.
    dynamics_ : DataFrame of shape (n_samples, 5) or None
        How each training row fared during training, larger being harder: `neg_aum`,
        `forgetting`, `early_el2n`, `neg_confidence` and `variability`. See the references.
    left_out_rows_ : ndarray of shape (n_left_out,)
        The positions of the training rows that no member trained on, because they are copies of a
        validation row or share its group. Their `dynamics_` are NaN.
    estimators_ : list of list of estimators
        Each member's fitted models, one for each fold. They predict together.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.

    See Also
    --------
    class_stability : Gives intervals for the accuracies and ranks of a fitted ensemble.
    TrainingRecorder : Records `dynamics_` in a training loop of your own.
    ClassBiasForecaster : Predicts the class accuracies without training an ensemble.
    accuracy_by_class : Makes `member_accuracy_` from the predictions of models trained elsewhere.

    References
    ----------
    G. Pleiss et al., "Identifying Mislabeled Data using the Area Under the Margin Ranking",
    NeurIPS, 2020.

    M. Toneva et al., "An Empirical Study of Example Forgetting during Deep Neural Network
    Learning", ICLR, 2019.

    M. Paul, S. Ganguli and G. K. Dziugaite, "Deep Learning on a Data Diet: Finding Important
    Examples Early in Training", NeurIPS, 2021.

    S. Swayamdipta et al., "Dataset Cartography: Mapping and Diagnosing Datasets with Training
    Dynamics", EMNLP, 2020.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> bias = EnsembleClassBias(GaussianNB()).fit(X, y)
    >>> bias.class_accuracy_.round(1).tolist()
    [1.0, 0.9, 0.9]
    """

    # The groups are requested by default, because scores would be too high without them.
    __metadata_request__fit: ClassVar = {"groups": True, "groups_val": True}

    _has_opaque_rows = False
    _make_trainer: Callable[..., EnsembleTrainer] | None = None
    # A report sets this, to keep its rows in the checkpoint once the run has been accepted.
    _save_inputs: Callable[[], None] | None = None

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 10,
        setting: str = "part",
        cv: Any = 5,
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
        checkpoint: str | PathLike[str] | None = None,
        warm_start: bool = False,
        record_epochs: bool = False,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.setting = setting
        self.cv = cv
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.checkpoint = checkpoint
        self.warm_start = warm_start
        self.record_epochs = record_epochs

    def fit(
        self,
        X: Rows,
        y: ArrayLike | None = None,
        X_val: Rows = None,
        y_val: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        groups_val: ArrayLike | None = None,
    ) -> Self:
        """Train the members and score them.

        Ctrl-C interrupts, and leaves the ensemble fitted with the members that were finished.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, ...)
            The training rows, in any form that `estimator` takes. A skorch net may also get a dict
            of inputs, or a torch data set, which is read in each epoch if it augments.
        y : array-like of shape (n_samples,)
            Their labels.
        X_val, y_val : array-like, default=None
            Rows to score on in the part setting. They must hold every class. Training rows that are
            copies of one of them are left out.
        groups : array-like of shape (n_samples,), default=None
            What each row came from, such as a patient. No row is scored by a model that trained on
            its group, except in the full setting, and the intervals count groups instead of rows.
        groups_val : array-like of shape (n_validation_rows,), default=None
            The groups of the validation rows. Training rows of these groups are left out.

        Returns
        -------
        self : object
            The fitted ensemble.
        """
        check_scalar(self.n_estimators, "n_estimators", Integral, min_val=1)
        check_option("setting", self.setting, ("part", "full"))
        if self.n_jobs is not None:
            check_scalar(self.n_jobs, "n_jobs", Integral)
        if self.n_jobs == 0:
            raise ValueError("n_jobs must not be 0. Use 1 for one process, or -1 for all cores.")
        device = self._choose_device()
        is_warm = self.warm_start and hasattr(self, "classes_")
        if not is_warm:
            self._forget()
        X, y, inputs = self._read_for_net(X, y, reset=not is_warm)
        data = as_labeled(X, y, groups, check=partial(self._check_rows, reset=not is_warm))
        if self.setting == "full" and (X_val is not None or y_val is not None):
            raise ValueError(
                'setting="full" scores on the training rows, so X_val would go unused. Leave it '
                'out, or use setting="part".'
            )
        X_val, y_val, held_out_inputs = self._read_for_net(X_val, y_val, reset=False)
        held_out = as_held_out(
            X_val, y_val, groups_val, data, partial(self._check_rows, reset=False)
        )
        plan = FoldPlan(
            data,
            self.cv,
            self.random_state,
            held_out,
            is_full=self.setting == "full",
            inputs=inputs,
            held_out_inputs=held_out_inputs,
        )
        estimator = self._make_estimator()
        signature = sign_run(plan, setting=self.setting, record_epochs=bool(self.record_epochs))
        for name, rows in (("X", inputs), ("X_val", held_out_inputs)):
            if rows is not None:
                signature[name] = digest([signature[name], rows.sign()])
        if is_warm:
            state = self._resume(estimator, signature)
        else:
            seed = choose_seed(self.random_state, self.checkpoint)
            state = EnsembleState(clone(estimator), signature, seed)

        with ExitStack() as stack:
            run = None
            if self.checkpoint is not None:
                whole = signature | {"estimator": digest(estimator)}
                run = open_run(self.checkpoint, plan, whole, state.seed, self._save_inputs)
                stack.enter_context(run)
                run.warn_if_leaky(self.n_estimators)
                plan = run.plan
            trainer = EnsembleTrainer(estimator, plan, device, self.record_epochs, self.n_jobs)
            missing = range(len(state.models), self.n_estimators)
            try:
                for member in trainer.members(missing, state.seed, run):
                    state = state.with_member(member, plan.scored_codes)
            except KeyboardInterrupt:
                if state.models:
                    self._set_results(state, plan, device)
                raise
        self._set_results(state, plan, device)
        return self

    @property
    def estimators_(self) -> list[list[Any]]:
        """Each member's fitted models. Any that a checkpoint could not keep are trained now."""
        check_is_fitted(self, "classes_")
        if self._make_trainer is not None:
            trainer = self._make_trainer(n_jobs=self.n_jobs)
            for models in self._state.models:
                models[:] = trainer.refit(models)
            self._make_trainer = None
        return list(self._state.models)

    def predict_proba(self, X: Rows) -> Floats:
        """Average the probabilities of all members.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, ...)
            The rows.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.
        """
        check_is_fitted(self, "classes_")
        X, _, inputs = self._read_for_net(X, None, reset=False)
        return self._mean_proba(inputs or self._check_rows(X, reset=False))

    def predict(self, X: Rows) -> NDArray[Any]:
        """Return the label of highest mean probability.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, ...)
            The rows.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            The labels.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def held_out_proba(self, X: Rows, y: ArrayLike | None = None) -> Floats:
        """Like `predict_proba`, but a row that was scored out of fold gets its `proba_`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, ...)
            The rows, in any order.
        y : array-like of shape (n_samples,), default=None
            Their labels, which tell identical rows of different classes apart.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.
        """
        check_is_fitted(self, "classes_")
        if self._out_of_fold_rows is None:
            return self.predict_proba(X)
        X, _, inputs = self._read_for_net(X, None, reset=False)
        X = self._check_rows(X, reset=False)
        codes = None if y is None else encode_known_labels(y, X.shape[0], self.classes_)
        fitted_indices = self._out_of_fold_rows.find(X, codes)
        proba = self.proba_[fitted_indices]
        new = np.flatnonzero(fitted_indices < 0)
        if len(new):
            proba[new] = self._mean_proba(take_rows(inputs or X, new))
        return proba

    def _mean_proba(self, X: Rows) -> Floats:
        models = [model for member in self.estimators_ for model in member]
        return mean_proba(models, X, self.classes_)

    def _forget(self) -> None:
        """Drop the last fit, so that a fit which fails cannot pass it off as its own."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _resume(self, estimator: Any, signature: Signature) -> EnsembleState:
        state = self._state
        differences = [name for name in signature if signature[name] != state.signature[name]]
        if digest(estimator) != digest(state.estimator):
            differences.append("estimator")
        if isinstance(self.random_state, Integral) and self.random_state != state.seed:
            differences.append("random_state")
        if differences:
            raise ValueError(
                f"warm_start cannot add to members that differ in {list_values(differences)}. Set "
                "warm_start=False to start again."
            )
        if self.n_estimators < len(state.models):
            raise ValueError(
                f"With warm_start, n_estimators={self.n_estimators} must be at least the "
                f"{len(state.models)} members that are trained."
            )
        return state

    def _set_results(self, state: EnsembleState, plan: FoldPlan, device: str) -> None:
        self._state, n_members, codes = state, len(state.models), plan.scored_codes
        # This holds on to the rows, so it is kept only while there are models to train.
        self._make_trainer = None
        if any(isinstance(model, Job) for member in state.models for model in member):
            self._make_trainer = partial(EnsembleTrainer, state.estimator, plan, device)
        self._out_of_fold_rows = FittedRowMatcher(plan.data) if plan.is_out_of_fold else None
        self.classes_, self.left_out_rows_ = plan.classes, plan.left_out_rows()

        # A report's test rows may lack some classes.
        present, codes = np.unique(codes, return_inverse=True)
        hits, classes = np.array(state.hits)[:, present], plan.classes[present]
        table = accuracy_table(hits, state.row_hits, codes, classes, plan.scored.blocks)
        table.attrs[SINGLE_ROW_CLASSES] = plan.classes[np.bincount(plan.codes) == 1].tolist()
        # The mean comes from the counts, so that classes which are tied come out exactly equal.
        mean = hits.sum(axis=0) / (np.bincount(codes) * n_members)
        self.member_accuracy_ = table
        self.class_accuracy_ = pd.Series(mean, table.columns, name="accuracy")
        self.class_accuracy_.attrs = table.attrs
        proba = state.proba / n_members
        self.proba_ = pool_answers(proba, plan.data) if plan.is_out_of_fold else proba

        self.epoch_accuracy_ = self.dynamics_ = None
        if state.epoch_hits:
            accuracy = np.stack(state.epoch_hits, axis=1) / np.bincount(codes)
            levels = [range(1, len(accuracy) + 1), range(n_members)]
            index = pd.MultiIndex.from_product(levels, names=["epoch", "member"])
            rows = accuracy.reshape(len(index), len(plan.classes))
            self.epoch_accuracy_ = pd.DataFrame(rows, index, table.columns)
            dynamics = pool_duplicates(state.dynamics / n_members, plan.data.keys, plan.codes)
            self.dynamics_ = pd.DataFrame(dynamics, plan.data.index, DYNAMICS)

    def _make_estimator(self) -> Any:
        if self.estimator is None:
            from ..networks import mlp

            return mlp()
        check_classifier(self.estimator)
        return self.estimator

    def _choose_device(self) -> str:
        device, net = check_device(self.device), last_step(self.estimator)
        # "cpu" is skorch's default, so it does not show a choice.
        has_own_gpu = is_net(net) and str(net.device) != "cpu" and is_here(net.device)
        return str(net.device) if device == "auto" and has_own_gpu else device

    def _read_for_net(
        self, X: Rows, y: ArrayLike | None, *, reset: bool
    ) -> tuple[Rows, ArrayLike | None, "NetRows | None"]:
        """Return fixed rows and their labels, and what a net gets if it does not get those."""
        if not (self.estimator is None or is_net(self.estimator)):
            return X, y, None
        from .._training.nets import read_net_input

        check, is_opaque = (
            partial(self._check_rows, reset=reset),
            self._has_opaque_rows and not reset,
        )
        X, y, inputs = read_net_input(X, y, check, is_opaque=is_opaque)
        if reset:
            self._has_opaque_rows = inputs is not None and inputs.like is None
        return X, y, inputs

    def _check_rows(self, X: Rows, *, reset: bool) -> Rows:
        return shape_for(self.estimator, check_model_input(X, self, reset=reset))

    def __sklearn_tags__(self) -> Tags:
        return inherit_input_tags(super().__sklearn_tags__(), self.estimator)
