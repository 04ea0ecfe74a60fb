"""Find the slices: the rows, of one class or of all, that fail more often than the others."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data import LabeledData, fingerprints, renumber
from .._outcomes import Outcome
from .._utils import Ints, Marks, Matrix
from ._conditions import RuleColumn, rule_columns
from ._readable import Readable
from ._slice_clusters import Cluster, ClusterTree
from ._slice_evidence import FEWEST_ROWS, LEAST_DROP, LEVEL, Scope
from ._slice_rivals import Rivalry
from ._slice_rules import Rule, RuleBook
from ._traits import Words, describe_blanks, measure_traits

_FEWEST_CLASS_ROWS = 3 * FEWEST_ROWS
# The rows that are searched: of all classes together, and the fewest and the most of one class.
_ROWS_FOR_RULES, _ROWS_FOR_CLUSTERS = (100_000, 200, 5000), (10_000, 100, 1500)
_MOST_SLICES, _N_EXAMPLES = 3, 6
_COLUMNS = ["rule", "kind", "rows", "recall_inside", "recall_outside", "members", "examples"]
_COLUMNS += ["where", "faces_rival"]


@dataclass(frozen=True, eq=False)
class Slice:
    """Some rows that fail more often than the others of their classes.

    Attributes
    ----------
    code : int or None
        The code of their class, or None if they fail in several classes.
    rule, where : str
        What they have in common: by itself, and as the words that complete "the rows ...".
    kind : {"metadata", "features", "cluster"}
        A rule is on "features" if the model sees any of what it names.
    rows, members, examples : ndarray
        The positions of the distinct rows, of all that they stand for, and of a few typical ones.
    recall_inside, recall_outside : float
        Their recall, and that of the other rows of the same classes in the same proportions.
    faces_rival : bool
        Whether they are only the side on which the class meets its rivals.
    evidence : float
        Minus the log of the chance that so many errors would gather in one of the candidates.
    """

    code: int | None
    rule: str
    where: str
    kind: str
    rows: Ints
    members: Ints
    examples: Ints
    recall_inside: float
    recall_outside: float
    faces_rival: bool
    evidence: float


@dataclass(frozen=True, eq=False)
class SliceSearch:
    """What a search has found.

    Attributes
    ----------
    slices : list of Slice
        The subgroups, strongest first, and then likewise the slices that face a rival.
    is_searched : ndarray of shape (n_classes,)
        Whether each class had enough rows, and anything to describe them by.
    """

    slices: list[Slice]
    is_searched: Marks
    data: LabeledData

    def to_frame(self) -> pd.DataFrame:
        """Return the table that is `ClassDiagnosis.slices_`."""
        slices, data = self.slices, self.data
        labels = [None if each.code is None else data.classes[each.code] for each in slices]
        # Beside a missing label, pandas would make floats of integers.
        is_mixed = any(each.code is None for each in slices)
        table = pd.DataFrame(
            [
                (
                    each.rule,
                    each.kind,
                    len(each.rows),
                    each.recall_inside,
                    each.recall_outside,
                    each.members,
                    each.examples,
                    each.where,
                    each.faces_rival,
                )
                for each in slices
            ],
            columns=_COLUMNS,
        )
        table.insert(0, "class", pd.Series(labels, dtype=object if is_mixed else None))
        return table.astype({"faces_rival": bool})


def search_slices(
    data: LabeledData,
    outcome: Outcome,
    *,
    readable: Readable,
    metadata: pd.DataFrame | None,
    private: Collection[Hashable],
    is_suspect: Marks,
    embed: Callable[[Ints], Matrix],
    seed: int,
) -> SliceSearch:
    """Search each class, and all classes together.

    Parameters
    ----------
    data : LabeledData
        The scored rows.
    outcome : Outcome
        Their answers.
    readable : Readable
        What a person can read of them.
    metadata : DataFrame or None
        Columns that the model never sees.
    private : collection
        The names of the columns of `metadata` whose values are never quoted.
    is_suspect : ndarray of shape (n_samples,)
        Whether each label may be wrong. A cluster of such rows is no subgroup.
    embed : callable
        Returns the feature vectors of the rows at some positions, for clusters.
    seed : int
        Seeds the samples of large classes.
    """
    columns = [] if metadata is None else rule_columns(metadata, is_feature=False, private=private)
    columns += describe_blanks(data.is_blank)
    categories = [column for column in readable.columns if not column.is_ordered]
    data = _part_copies(data, columns + categories)
    searcher = _Searcher(data, outcome, readable, columns, is_suspect, embed, seed)
    slices = [each for code in searcher.failing for each in searcher.search(code)]
    slices += searcher.search(None)
    slices.sort(key=lambda each: (each.faces_rival, -each.evidence))
    return SliceSearch(slices, searcher.is_searched, data)


def _part_copies(data: LabeledData, columns: list[RuleColumn]) -> LabeledData:
    """Count copies apart if they differ in some columns, as the labels of several people do.

    Otherwise one of them would speak for all, with its own cells. They stay in one block.
    """
    if not columns or len(data.distinct) == len(data):
        return data
    cells = np.column_stack([data.copies, *(np.nan_to_num(c.numbers, nan=-1) for c in columns)])
    copies = renumber(fingerprints(cells).view(np.int64), data.order)
    if copies.max() == data.copies.max():
        return data
    return data.with_groups(data.blocks).with_structure(data.order, data.class_ranks, copies)


class _Finding(NamedTuple):
    """A candidate that has passed the test."""

    evidence: float
    candidate: Rule | Cluster
    scope: Scope


class _Searcher:
    """Takes the best slice out of a class, again and again, while any passes the test."""

    def __init__(
        self,
        data: LabeledData,
        outcome: Outcome,
        readable: Readable,
        metadata: list[RuleColumn],
        is_suspect: Marks,
        embed: Callable[[Ints], Matrix],
        seed: int,
    ) -> None:
        self.data, self.outcome, self.is_suspect = data, outcome, is_suspect
        self.shuffled = np.random.default_rng(seed).permutation(data.distinct)
        codes = data.codes[self.shuffled]
        sizes = np.bincount(codes)
        self.members = np.split(
            self.shuffled[np.argsort(codes, kind="stable")], sizes.cumsum()[:-1]
        )
        self.samples = self._sample(*_ROWS_FOR_RULES)
        self.sampled = np.concatenate([self.samples[code] for code in np.argsort(data.class_ranks)])

        self.words = None if readable.texts is None else Words(readable.texts)
        features = readable.columns + measure_traits(readable)
        # What the model never sees explains best, so it is tried first, and alone.
        self.metadata = RuleBook(metadata, None, np.sort(self.sampled))
        self.features = RuleBook(features and metadata + features, self.words, self.metadata.rows)
        self.embed = None if readable.is_plain_table else embed
        self.clustered = self._sample(*_ROWS_FOR_CLUSTERS)

        can_describe = bool(self.embed or self.metadata.conditions or self.features.conditions)
        self.is_searched = (sizes >= _FEWEST_CLASS_ROWS) & can_describe
        n_right = np.bincount(codes, outcome.is_right[self.shuffled])
        is_failing = self.is_searched & (n_right > 0) & (n_right < sizes)
        self.failing = [int(code) for code in np.argsort(data.class_ranks) if is_failing[code]]

    def search(self, code: int | None) -> Iterator[Slice]:
        """Yield the slices of one class, or those across classes. At most one faces a rival."""
        rows = self.sampled if code is None else self.samples[code]
        tree = None
        if code is not None and self.embed is not None:
            tree = ClusterTree(self.clustered[code], self.embed, self.words)
        for _ in range(_MOST_SLICES):
            if len(rows) < _FEWEST_CLASS_ROWS:
                return
            found = self._find_best(code, rows, tree)
            if found is None:
                return
            # A later slice may stand out among the rows that were left, and yet not among all.
            if found.recall_outside - found.recall_inside >= LEAST_DROP / 2:
                yield found
            if found.faces_rival:
                return
            rows = rows[~np.isin(rows, found.rows)]

    def _sample(self, total: int, fewest: int, most: int) -> list[Ints]:
        size = np.clip(total // len(self.members), fewest, most)
        return [rows[:size] for rows in self.members]

    def _find_best(self, code: int | None, rows: Ints, tree: ClusterTree | None) -> Slice | None:
        """Return the strongest subgroup among some rows, or else the side that faces a rival."""
        scope, side = Scope(self.data, self.outcome, rows), None
        for findings in self._test_in_turn(code, scope, tree):
            for finding in sorted(findings, key=lambda each: -each.evidence):
                candidate = finding.candidate
                if isinstance(candidate, Cluster):
                    if candidate.stands_apart() and not self._is_mislabelled(finding):
                        return self._make_slice(code, finding, faces_rival=False)
                    continue
                rule = candidate.sharpen(scope)
                finding = finding._replace(candidate=rule)
                if code is None:
                    if scope.is_shared(rule.holds(rows)):
                        return self._make_slice(None, finding, faces_rival=False)
                elif self._faces_rival(code, rule, rows):
                    side = side or finding
                # A rule may fail only because it goes along with a side that fails more.
                elif not side or scope.fails_beyond(rule.holds(rows), side.candidate.holds(rows)):
                    return self._make_slice(code, finding, faces_rival=False)
        return None if side is None else self._make_slice(code, side, faces_rival=True)

    def _test_in_turn(
        self, code: int | None, scope: Scope, tree: ClusterTree | None
    ) -> Iterator[list[_Finding]]:
        """Yield what passes the test: on the metadata, and then on all that there is."""
        n_scopes = 1 if code is None else len(self.failing)
        # Across classes, two conditions could close in on a boundary from both of its sides.
        in_pairs = code is not None
        yield list(self._test(self.metadata.propose(scope, in_pairs=in_pairs), scope, n_scopes))
        findings = list(
            self._test(self.features.propose(scope, in_pairs=in_pairs), scope, n_scopes)
        )
        if tree is not None:
            rows = scope.rows[np.isin(scope.rows, tree.rows)]
            if len(rows) >= _FEWEST_CLASS_ROWS:
                clustered = Scope(self.data, self.outcome, rows)
                findings += self._test(tree.propose(clustered), clustered, n_scopes)
        yield findings

    def _test(
        self, proposals: Iterable[tuple[float, Rule | Cluster]], scope: Scope, n_scopes: int
    ) -> Iterator[_Finding]:
        """Yield the proposals that pass, allowing for all that were tried in all classes."""
        for score, candidate in proposals:
            allowance = np.log(max(1, candidate.n_tried) * n_scopes)
            # The exact evidence is costly, and exceeds the score by less than the bar does.
            if score > allowance:
                evidence = scope.evidence(candidate.holds(scope.rows)) - allowance
                if evidence > -np.log(LEVEL):
                    yield _Finding(float(evidence), candidate, scope)

    def _faces_rival(self, code: int, rule: Rule, rows: Ints) -> bool:
        if not rule.seen:
            return False
        inside = rows[rule.holds(rows)]
        rivalry = Rivalry(self.outcome, code, rows, inside, self.samples, self.data.class_ranks)
        return any(rivalry.is_side(condition.holds) for condition in rule.seen)

    def _is_mislabelled(self, finding: _Finding) -> bool:
        """Whether most rows are suspects. Those are alike only in that they look like others."""
        rows = finding.scope.rows
        return bool(self.is_suspect[rows[finding.candidate.holds(rows)]].mean() > 0.5)

    def _make_slice(self, code: int | None, finding: _Finding, *, faces_rival: bool) -> Slice:
        """Describe a finding on all rows, and not only on those that were searched."""
        candidate, is_right = finding.candidate, self.outcome.is_right
        rows = self.shuffled if code is None else self.members[code]
        inside = candidate.holds(rows)
        examples = candidate.typical_rows() if isinstance(candidate, Cluster) else rows[inside]
        by_class = pd.Series(is_right[rows[~inside]]).groupby(self.data.codes[rows[~inside]]).mean()
        # A class that lies wholly inside has no other rows to be compared with.
        elsewhere = by_class.reindex(self.data.codes[rows[inside]]).to_numpy()
        elsewhere = np.where(np.isnan(elsewhere), is_right[rows[inside]], elsewhere)
        return Slice(
            code,
            *candidate.describe(),
            candidate.kind,
            rows[inside],
            np.flatnonzero(np.isin(self.data.representatives, rows[inside])),
            examples[~is_right[examples]][:_N_EXAMPLES],
            float(is_right[rows[inside]].mean()),
            float(elsewhere.mean()),
            faces_rival,
            finding.evidence,
        )
