"""The quick models that stand in for a trained classifier."""

from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from .._data import (
    HeldOutRows,
    LabeledData,
    assign_folds,
    draw_by_class,
    stack_rows,
    take_rows,
)
from .._outcomes import pool_answers
from .._utils import Floats, Ints, Matrix, Rows, draw_seed, progress_bar, row_blocks
from ..embedding import Embedding, check_embedding, is_transformer
from ._kernel_ridge import KernelRidge
from ._panel import Panel
from ._sample import FoldedSample
from ._views import Inputs, View, fit_views, forget_lone_categories

MOST_SAMPLES = 40_000
N_FOLDS = 10
_USUAL_SAMPLES = 10_000, 20_000
_MOST_BLOCK_SHARE = 0.01  # a larger block could fill a region, and so call for one solve


class Opinions(NamedTuple):
    """The panel's probabilities of some rows, and each member's. A lone member's are the same."""

    proba: Floats
    members: dict[str, Floats]


class Surrogate:
    """A panel of models, fitted on a stratified sample in fixed feature spaces.

    Attributes
    ----------
    proba : ndarray of shape (n_samples, n_classes)
        Each row's probabilities from models that saw neither its group nor its copies.
    members, held_out_members : dict of ndarray
        Each member's probabilities of those rows, and of the held-out rows if there are any.
    space : Space
        The features that were chosen.
    sample : ndarray of shape (n_fitted,)
        The rows that the panel is fitted on, fold after fold.
    folds : list of slice
        Where each fold is in `sample`.
    folded : FoldedSample
        The labels of the sample, and the rows that each fold's models may see.
    """

    def __init__(self, embedding: Embedding, max_samples: int | str, random_state: object) -> None:
        check_embedding(embedding)
        if max_samples != "auto":
            check_scalar(max_samples, "max_samples", Integral, min_val=2, max_val=MOST_SAMPLES)
        self.embedding, self.max_samples = embedding, max_samples
        self.seed = draw_seed(random_state)

    def fit(
        self,
        data: LabeledData,
        held_out: HeldOutRows | None,
        shuffled: Ints | None = None,
        *,
        will_refit: bool = False,
        is_tuned: bool = True,
    ) -> tuple[Floats, Floats | None]:
        """Return the probabilities of the rows, out of fold, and those of the held-out rows.

        The sample is taken from the front of `shuffled`, which is by default the distinct rows in a
        random order. The options are those of `Panel`.
        """
        self.ranks = data.class_ranks
        fold_of_row = None if data.folds is None else data.folds.fold_of_row
        labels = self.ranks[data.codes]
        # One row stands for all its copies, so that repeating a row changes nothing.
        stand_ins = data.stand_ins
        distinct = data.order[stand_ins[data.order] == data.order]
        views = self._fit_table_views(data)
        is_auto = self.max_samples == "auto"
        limit = self.usual_size(data, views) if is_auto else int(self.max_samples)
        rng = np.random.default_rng(self.seed)
        if shuffled is None:
            shuffled = rng.permutation(data.distinct)
        if len(distinct) > len(shuffled):
            shuffled = _list_versions_in_turns(data, shuffled, rng.permutation(distinct))
        drawn = draw_by_class(shuffled, labels, limit)
        self.sample, self.folds = sample, folds = self._fold(
            drawn, labels, data.blocks, fold_of_row
        )
        rest = distinct[~np.isin(distinct, sample)]
        fold_of_block = np.full(data.blocks.max() + 1, -1)
        for number, fold in enumerate(folds):
            fold_of_block[data.blocks[sample[fold]]] = number
        rest_folds = fold_of_block[data.blocks[rest]]
        if fold_of_row is not None:
            rest_folds = self._fold_names.get_indexer(fold_of_row[rest])

        kept_out, withheld = self._list_kept_out(data), self._find_leaks(data, held_out)
        self.folded = FoldedSample(labels[sample], data.blocks[sample], folds, kept_out, withheld)
        inputs = Inputs.of(data)
        fitted = inputs.take(sample)
        views = views or fit_views(fitted, data.kind, self.embedding, self.seed)
        self.space = next(iter(views.values())).space
        keep_folds = fold_of_row is not None or bool(np.any(rest_folds >= 0))
        self.panel = Panel(
            fitted,
            self.folded,
            views,
            keep_folds=keep_folds,
            will_refit=will_refit,
            is_tuned=is_tuned,
        )

        shape = len(data), len(data.classes)
        answers: dict[str, Floats] = {name: np.empty(shape) for name in self.panel.members}
        self._fill(answers, inputs, rest, rest_folds)
        copies = np.flatnonzero(stand_ins != np.arange(len(data)))
        for name, proba in answers.items():
            proba[sample] = self.panel.members[name].held_out
            proba[copies] = proba[stand_ins[copies]]
            answers[name] = pool_answers(proba, data, self.ranks, copy=False)
        self.proba, self.members = self._conclude(answers)
        self.held_out_members: dict[str, Floats] = {}
        if held_out is None:
            return self.proba, None
        held_out_proba, self.held_out_members = self.answer(held_out.data)
        return self.proba, held_out_proba

    def usual_size(self, data: LabeledData, views: dict[str, View] | None = None) -> int:
        """Return the most rows to fit on by default. Regions can afford more than one solve."""
        views = views or self._fit_table_views(data)
        inputs, blocks = Inputs.of(data), data.blocks[data.distinct]
        is_narrow = views and all(view.suits_regions(inputs) for view in views.values())
        if is_narrow and np.bincount(blocks).max() <= _MOST_BLOCK_SHARE * len(blocks):
            return max(_USUAL_SAMPLES)
        return int(np.clip(150 * len(data.classes), *_USUAL_SAMPLES))

    def answer(self, rows: Rows | LabeledData, without: Ints | None = None) -> Opinions:
        """Return the probabilities of new rows, from the whole models or those `without` a fold."""
        inputs = Inputs.of(rows)
        shape = inputs.X.shape[0], len(self.ranks)
        views = self.panel.views
        answers = {n: np.empty(shape) for n in self.panel.members if views[n].can_see(inputs)}
        without = np.full(shape[0], -1) if without is None else without
        self._fill(answers, inputs, np.arange(shape[0]), without)
        return self._conclude(answers)

    def predict(self, X: Rows, fitted_indices: Ints) -> Floats:
        """Return the probabilities of some rows. A fitted one keeps its own."""
        proba, new = self.proba[fitted_indices], np.flatnonzero(fitted_indices < 0)
        if len(new):
            proba[new] = self.answer(X if len(new) == len(proba) else take_rows(X, new)).proba
        return proba

    def predict_without(self, X: Rows | LabeledData, folds: Ints) -> Floats:
        """Return new rows' probabilities, each from the models that lack one of the given folds."""
        return self.answer(X, self._fold_names.get_indexer(folds)).proba

    def embed(self, X: Rows, fitted_indices: Ints) -> Matrix:
        """Return some rows' features in the first member's view, up to a shift and a scale.

        Those of the sample, which `fitted_indices` point to, are not worked out again.
        """
        name, member = next(iter(self.panel.members.items()))
        view = self.panel.views[name]
        model, places = member.model, pd.Index(self.sample).get_indexer(fitted_indices)
        if not (isinstance(model, KernelRidge) and member.is_whole):
            return view.transform(Inputs(X))
        known, new = np.flatnonzero(places >= 0), np.flatnonzero(places < 0)
        features = model.rows.features[places[known]]
        if len(new):
            others = model.rows.center_rows(view.transform(Inputs(take_rows(X, new))))
            features = stack_rows(features, others)
        return features[np.argsort(np.r_[known, new])]

    def _fill(self, answers: dict[str, Floats], inputs: Inputs, rows: Ints, without: Ints) -> None:
        """Score rows outside the sample, whose features are never all held at once."""
        with progress_bar(len(rows), "Scoring rows") as bar:
            for part in row_blocks(len(rows), 2048):
                for name, proba in self.panel.ask(inputs.take(rows[part]), without[part]).items():
                    answers[name][rows[part]] = proba
                bar.update(len(rows[part]))

    def _conclude(self, answers: dict[str, Floats]) -> Opinions:
        """Blend the members' answers, and put their columns in the order of the classes."""
        proba = self.panel.blend(answers)
        # So far the columns were in rank order, so that label names change no round-off.
        for each in [proba, *answers.values()] if len(answers) > 1 else [proba]:
            for part in row_blocks(len(each), 2048):
                each[part] = each[part][:, self.ranks]
        return Opinions(proba, answers)

    def _fit_table_views(self, data: LabeledData) -> dict[str, View] | None:
        """Fit a table's spaces on all rows: rare categories must be known, and that is cheap."""
        inputs = Inputs.of(data)
        if data.kind != "table" or is_transformer(self.embedding) or inputs.pictures is not None:
            return None
        X = take_rows(data.X, data.distinct)
        if self.embedding != "passthrough":
            X = forget_lone_categories(X, data.blocks[data.distinct])
        return fit_views(Inputs(X), data.kind, self.embedding, self.seed)

    def _fold(
        self, by_class: Ints, labels: Ints, blocks: Ints, given: Ints | None
    ) -> tuple[Ints, list[slice]]:
        """Return the drawn rows fold after fold, and where each fold is."""
        if given is None:
            folds = assign_folds(labels[by_class], blocks[by_class], N_FOLDS)
        else:
            folds, names = pd.factorize(given[by_class], sort=True)
            self._fold_names = pd.Index(names)
        ends = np.bincount(folds).cumsum().tolist()
        return by_class[np.argsort(folds, kind="stable")], list(map(slice, [0, *ends], ends))

    def _list_kept_out(self, data: LabeledData) -> list[Ints]:
        if data.folds is None:
            return [np.empty(0, np.int64) for _ in self.folds]
        folds = data.folds.take(self.sample)
        return [
            np.flatnonzero(folds.is_kept_out[name] & (folds.fold_of_row != name))
            for name in self._fold_names
        ]

    def _find_leaks(self, data: LabeledData, held_out: HeldOutRows | None) -> Ints:
        """Return the places in the sample of the rows that would vouch for a held-out row."""
        if held_out is None:
            return np.empty(0, np.int64)
        held_out.check_leaves_every_class()
        return np.flatnonzero(np.isin(data.copies[self.sample], data.copies[held_out.leaks]))


def _list_versions_in_turns(data: LabeledData, originals: Ints, versions: Ints) -> Ints:
    """Put one of the `versions` of each of some distinct rows first, then a second, and so on."""
    places = pd.Index(originals).get_indexer(data.representatives[versions])
    turns = pd.Series(places).groupby(places).cumcount()
    return versions[np.lexsort([places, turns])]
