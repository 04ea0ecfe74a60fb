"""Train the ensembles, measure the rows, and correlate the two. Finished work is kept."""

import logging
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory

from sklearn_classhard import (
    ClassHardnessScorer,
    EnsembleClassBias,
    accuracy_by_class,
    class_stability,
)
from sklearn_classhard.exceptions import ConstantInputWarning
from sklearn_classhard.networks import lenet, resnet56

from . import hardness
from .data import Rows, load_published, load_rows
from .scales import DATASETS, SETTINGS, Scale

_RUN = ["dataset", "setting"]
# The columns that tell the parts of each table apart.
_KEYS = {
    "accuracy": _RUN,
    "spread": _RUN,
    "correlations": [*_RUN, "space", "dimension"],
    "cuts": [*_RUN, "space"],
    "families": [*_RUN, "space"],
    "curves": ["space"],
    "epochs": ["setting"],
    "rankings": ["dataset", "comparison"],
}
_CONFIDENCE = 0.995  # 95% for ten classes at once
_POOLED_EPOCHS = 3

log = logging.getLogger(__name__)


class Study:
    """One run, which keeps its checkpoints and scores in the folder `work`."""

    def __init__(self, data: Path, scale: Scale, work: Path) -> None:
        self.data, self.scale, self.work = data, scale, work
        self.measure_geometry = Memory(work / "scores", verbose=0).cache(hardness.measure_geometry)
        self.parts: dict[str, dict[tuple, pd.DataFrame]] = defaultdict(dict)

    def run(self) -> hardness.Tables:
        """Return every table."""
        for name in DATASETS:
            rows = load_rows(name, self.data, self.scale)
            if name == "cifar10" and not self.scale.n_resnets:
                self._use_published(name, rows)
            else:
                self._train_and_measure(name, rows)
            if name == "fashion_mnist":
                self._train_longer(name, rows.at_most(self.scale.most_long_rows))
        return {
            name: pd.concat(self.parts[name], names=keys).reset_index()
            for name, keys in _KEYS.items()
        }

    def _train_and_measure(self, name: str, both: Rows) -> None:
        scale, rankings = self.scale, []
        for setting in SETTINGS:
            rows = both.in_setting(setting)
            net, size = lenet(max_epochs=scale.epochs), scale.n_lenets
            if name == "cifar10":
                net, size = resnet56(), scale.n_resnets
            elif (name, setting) == ("fashion_mnist", "part"):
                size = scale.n_spread_lenets
            ensemble = self._train(name, setting, rows, net, n_estimators=size)
            proba = ensemble.proba_ if setting == "full" else ensemble.predict_proba(rows.X)
            self._describe((name, setting), ensemble.member_accuracy_, rows, proba, rows.y)
            rankings.append(class_stability(ensemble, confidence=_CONFIDENCE))
        self._compare(name, "full to part", *rankings)

    def _use_published(self, name: str, rows: Rows) -> None:
        y, predictions = load_published(self.data)
        votes = np.column_stack([(predictions == label).mean(axis=1) for label in np.unique(y)])
        self._describe((name, "part"), accuracy_by_class(y, predictions), rows, votes, y)

    def _train_longer(self, name: str, both: Rows) -> None:
        short, long = self.scale.epochs, 4 * self.scale.epochs
        for setting in SETTINGS:
            # A sample stays a sample in the full setting: the test rows would outnumber it.
            is_sample = setting == "full" and self.scale.most_long_rows
            rows = Rows(both.X, both.y) if is_sample else both.in_setting(setting)
            options = {"n_estimators": self.scale.n_lenets, "record_epochs": True}
            ensemble = self._train(f"{name}_long", setting, rows, lenet(max_epochs=long), **options)
            self.parts["epochs"][setting,] = by_epoch = ensemble.epoch_accuracy_
            # Both are scored on the same rows, so only the seeds' noise tells them apart by chance.
            early, late = (
                by_epoch.loc[last - _POOLED_EPOCHS + 1 : last].groupby("member").mean()
                for last in (short, long)
            )
            rankings = [class_stability(table, confidence=_CONFIDENCE) for table in (early, late)]
            self._compare(name, f"longer, {setting}", *rankings)

    def _train(self, name: str, setting: str, rows: Rows, net, **options) -> EnsembleClassBias:
        log.info("%s, %s: training", name, setting)
        folder = self.work / "checkpoints" / f"{name}_{setting}"
        ensemble = EnsembleClassBias(net, setting=setting, random_state=0, checkpoint=folder)
        return ensemble.set_params(**options).fit(rows.X, rows.y, rows.X_test, rows.y_test)

    def _compare(self, name: str, comparison: str, first, second) -> None:
        self.parts["rankings"][name, comparison] = first.compare(second, ("before", "after"))

    def _describe(
        self,
        run: tuple[str, str],
        members: pd.DataFrame,
        rows: Rows,
        proba: np.ndarray,
        y: np.ndarray,
    ) -> None:
        """Add one data set and setting to the tables. `y` labels the rows of `proba`."""
        self.parts["accuracy"][run] = members
        self.parts["spread"][run] = class_stability(members).spread.rename_axis("of").to_frame()
        self._add(run, "model", proba.shape[1], hardness.measure_predictions(proba, y), y, None)

        half = min(rows.X.shape[1], len(rows.X)) // 2
        swept = [n for n in self.scale.dimensions if n < half and run[1] == "part"]
        for space, X in hardness.feature_spaces(rows.X, [*swept, half]):
            log.info("%s, %s: %s in %d dimensions", *run, space, X.shape[1])
            scores, geometry = self.measure_geometry(X, rows.y)
            self._add(run, space, X.shape[1], scores, rows.y, geometry)
            if X.shape[1] == half:
                # The paper's headline should not hang on where our tiers are cut.
                rates = hardness.by_cut(scores[["mc", "gc"]], rows.y)
                self.parts["cuts"][*run, space] = self._correlate(run, rates)

    def _add(
        self,
        run: tuple[str, str],
        space: str,
        dimension: int,
        scores: pd.DataFrame,
        y: np.ndarray,
        geometry: pd.DataFrame | None,
    ) -> None:
        statistics = hardness.by_class(scores, y, geometry)
        self.parts["correlations"][*run, space, dimension] = self._correlate(run, statistics)
        if space in ("pixels", "model"):
            self.parts["families"][*run, space] = hardness.families(scores)
            if run == ("mnist", "full"):
                self.parts["curves"][space,] = hardness.curves(scores).T.rename_axis("measure")

    def _correlate(self, run: tuple[str, str], statistics: pd.DataFrame) -> pd.DataFrame:
        """Put before each row of class statistics its correlation with class accuracy."""
        scorer = ClassHardnessScorer(self.parts["accuracy"][run], statistic="mean")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConstantInputWarning)  # the table shows those as 0
            scorer.fit(statistics.T.to_numpy(), statistics.columns)
        return scorer.correlations_.set_axis(statistics.index).round(4).join(statistics)
