"""Work out which column of a user's probabilities is which class."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import combinations, product

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from .._utils import (
    Floats,
    Ints,
    Marks,
    Matrix,
    Rows,
    count,
    is_out_of_core,
    list_values,
    read_blocks,
)
from ._containers import from_container
from ._names import find_labels, normalize_label
from ._validation import check_numbers, to_dense


def read_probabilities(
    proba: Rows,
    classes: NDArray[np.generic],
    *,
    codes: Ints | None = None,
    name: str = "proba",
    strict: bool = False,
) -> Matrix:
    """Return checked probabilities with a column for each of `classes`, in that order.

    Columns with names are matched by them. Those without are in sorted order, as scikit-learn
    gives them. Given the rows' `codes`, an order that the labels plainly contradict is refused.
    Two classes need only one column. Columns for classes without rows come last, because they
    still compete for each row.

    Unless `strict`, logits, percentages and votes are converted as by `read_scores`. Which of these
    they are is judged from all rows, so an estimator that takes rows in batches must be strict.
    """
    given = from_container(proba)
    proba, _, is_named = _arrange_columns(given, classes, name)
    if not strict and np.shape(given)[1:] == (len(classes),) and not is_out_of_core(proba):
        proba = _convert_scores(proba, name)
    proba = check_numbers(proba, lazy=True)
    proba = to_dense(proba) if sparse.issparse(proba) else proba
    _check_sums(proba, name)
    if not is_named and codes is not None:
        _check_order(proba, codes, classes, name)
    return proba


def read_scores(
    scores: pd.DataFrame, classes: NDArray[np.generic], codes: Ints, name: str
) -> tuple[pd.DataFrame, list[str]]:
    """Return the probabilities that some scores stand for, in columns named by label, and notes.

    The columns are found as by `read_probabilities`, and those that are headed None are in the
    order of `classes`. The scores may also be logits, percentages or votes. A code of -1 is for a
    row of none of the classes.
    """
    _check_finite(scores, name)
    given = scores.to_numpy() if scores.columns.isna().all() else scores
    arranged, further, is_named = _arrange_columns(given, classes, name)
    proba: Floats = np.asarray(arranged, np.float64)
    notes: list[str] = []
    # Only their sum shows that a lone column or a further one holds probabilities.
    if scores.shape[1] == len(classes):
        proba, notes = _as_probabilities(proba, name)
    _check_sums(proba, name, scores.index)
    is_lone, is_known = scores.shape[1] == 1, codes >= 0
    if not is_named and is_known.any():
        _check_order(proba[is_known], codes[is_known], classes, name, is_lone=is_lone)
    if not is_named and is_lone:
        second = list_values(classes[1:])
        notes.append(f"Took the scores in {name} for the probabilities of {second}.")
    return pd.DataFrame(proba, scores.index, pd.Index([*classes, *further], object)), notes


def are_scores(values: pd.DataFrame, classes: NDArray[np.generic]) -> bool:
    """Whether predictions are scores, as one column of fractions is if there are two classes."""
    if values.shape[1] > 1:
        return True
    column = values.iloc[:, 0].dropna()
    if len(classes) != 2 or column.dtype.kind != "f":
        return False
    fractions = column[column % 1 > 0]
    return bool((find_labels(fractions, classes) < 0).any())


def match_class_columns(columns: Iterable[object], classes: Iterable[object]) -> Ints | None:
    """Return the position of each class among some headings, or None if any is not there.

    A heading may spell its label in another way, as "1.0" for 1 or "Cat" for "cat", and all may
    share a prefix or suffix, as in "p_cat" or "proba[cat]".
    """
    return _match_headings(list(columns), classes)[0]


def _match_headings(
    columns: Sequence[Hashable], classes: Iterable[object]
) -> tuple[Ints | None, Sequence[Hashable]]:
    """Return the classes' positions, and the headings without the affixes that those share."""
    headings, labels = [str(column) for column in columns], [str(label) for label in classes]
    affixes = [("", ""), *_find_affixes(headings, labels)]
    spellings: list[Callable[[str], str]] = [str, normalize_label]
    for (prefix, suffix), spell in product(affixes, spellings):
        cores = [heading.removeprefix(prefix).removesuffix(suffix) for heading in headings]
        # Other columns, such as a row number, lack the affixes and must not match.
        spelled = [
            spell(core) if f"{prefix}{core}{suffix}" == heading else None
            for core, heading in zip(cores, headings, strict=True)
        ]
        places = _locate([spell(label) for label in labels], spelled)
        if places is not None:
            return places, cores if prefix or suffix else columns
    return None, columns


def _arrange_columns(
    proba: Rows, classes: NDArray[np.generic], name: str
) -> tuple[Rows, list[Hashable], bool]:
    """Put the classes' columns first. Also name the others, and tell if names gave the order."""
    if len(classes) == 2 and np.shape(proba)[1:] in ((), (1,)):
        proba = _add_other_class(proba, classes)
    n_columns = np.shape(proba)[1] if np.ndim(proba) > 1 else 1
    positions, headings = None, proba.columns if isinstance(proba, pd.DataFrame) else []
    if len(headings) >= len(classes):
        positions, headings = _match_headings(list(headings), classes)
        if positions is None and not _only_count(headings):
            raise ValueError(
                f"The columns of {name}, {list_values(headings)}, do not name the classes "
                f"{list_values(classes)}. Name each column after its class."
            )
    is_named = positions is not None
    if not is_named and n_columns > len(classes):  # the labels may number the columns
        positions, headings = _match_headings(range(n_columns), classes)
    if positions is not None:
        others = np.setdiff1d(np.arange(n_columns), positions)
        proba = np.asarray(to_dense(proba) if sparse.issparse(proba) else proba)
        return proba[:, np.append(positions, others)], [headings[i] for i in others], is_named
    if n_columns != len(classes):
        raise ValueError(
            f"{name} needs a column for each of the {len(classes)} classes; it has {n_columns}. "
            "If some classes have no rows, name the columns by label, as in a DataFrame."
        )
    return proba, [], False


def _find_named_class(heading: str, classes: Iterable[object]) -> int | None:
    """Return the position of the one class that a heading such as "p_cat" or "cat" names."""
    words = re.split(r"[\W_]+", heading)
    spans = combinations(range(len(words) + 1), 2)
    parts = {normalize_label("".join(words[start:end])) for start, end in spans}
    names = [normalize_label(re.sub(r"(?<=\w)[\W_]+(?=\D)", "", str(label))) for label in classes]
    # "p_not_spam" names "not spam", although it holds "spam" too.
    found = sorted((len(name), place) for place, name in enumerate(names) if name in parts)
    return found[-1][1] if len(found) == 1 or (found and found[-1][0] > found[-2][0]) else None


def _add_other_class(proba: Rows, classes: NDArray[np.generic]) -> Rows:
    """Complete the probabilities of one class: the one that they name, or else the second."""
    column = pd.DataFrame(proba).iloc[:, 0]
    named = _find_named_class(column.name, classes) if isinstance(column.name, str) else None
    values = check_numbers(column.to_frame())[:, 0]
    if named is None:
        return np.column_stack([1 - values, values])
    return pd.DataFrame({classes[named]: values, classes[1 - named]: 1 - values})


def _locate(labels: list[str], headings: list[str | None]) -> Ints | None:
    wanted, found = pd.Index(labels), pd.Index(headings)
    matching = np.flatnonzero(found.isin(wanted))
    if not (wanted.is_unique and found[matching].is_unique and len(matching) == len(wanted)):
        return None
    return matching[found[matching].get_indexer(wanted)]


def _find_affixes(headings: list[str], labels: list[str]) -> list[tuple[str, str]]:
    """Return what stands before and after the first label, in each heading that holds it."""
    label = r"[\s_]*".join(map(re.escape, normalize_label(labels[0])))
    pattern = re.compile(f"(?:{re.escape(labels[0])}|{label})", re.IGNORECASE)
    affixes = (
        (heading[: match.start()], heading[match.end() :])
        for heading in headings
        for match in pattern.finditer(heading)
    )
    return list(dict.fromkeys(affixes))


def _only_count(headings: Sequence[Hashable]) -> bool:
    """Whether the headings only number the columns, as 0, 1, 2 or "column_0", "column_1" do."""
    texts = [str(heading) for heading in headings]
    stem = texts[0].removesuffix("0")
    return texts == [f"{stem}{place}" for place in range(len(texts))]


def _check_finite(scores: pd.DataFrame, name: str) -> None:
    words = [heading for heading, kind in scores.dtypes.items() if kind.kind not in "biuf"]
    if words:
        raise ValueError(f"{name} must hold scores, but has text in {list_values(words, 3)}.")
    values = scores.to_numpy(np.float64, na_value=np.nan)
    is_bad = ~np.isfinite(values.max(axis=1))  # minus infinity is the logarithm of zero
    if is_bad.any():
        raise ValueError(
            f"{name} lacks a finite score for some class in {count(int(is_bad.sum()), 'row')}, "
            f"first in row {scores.index[is_bad][0]}."
        )


def _as_probabilities(scores: Floats, name: str) -> tuple[Floats, list[str]]:
    """Return rows that sum to one and rank the classes as before, with a note on how."""
    sums = scores.sum(axis=1, keepdims=True)
    are_percentages = np.allclose(sums, 100, rtol=0.05)
    are_votes = (scores == scores.round()).all()
    if scores.min() < 0 or not (scores.max() <= 1.001 or are_percentages or are_votes):
        note = f"Took the scores in {name} for logits, and made probabilities of them by softmax."
        return softmax(scores, axis=1), [note]
    if np.allclose(sums, 1, rtol=0, atol=1e-6):
        return scores, []  # dividing would only disturb the last digits
    proba = np.divide(scores, sums, out=np.full_like(scores, 1 / scores.shape[1]), where=sums > 0)
    if are_percentages or np.allclose(sums, 1, rtol=0.05):
        return proba, []
    return proba, [f"Divided each row's scores in {name} by their sum, to make probabilities."]


def _convert_scores(given: Rows, name: str) -> Rows:
    """Make probabilities of other scores. Leave probabilities, and what the checks will refuse."""
    scores = np.asarray(given)
    if scores.dtype.kind not in "iuf" or not scores.size:
        return given
    scores = scores.astype(np.float64, copy=False)
    are_finite = np.isfinite(scores.max(axis=1)).all()  # minus infinity is the logarithm of zero
    if are_finite and _are_improper(*_summarize(scores)).any():
        return _as_probabilities(scores, name)[0]
    return given


def _summarize(proba: Matrix) -> Floats:
    """Return each row's least value, and each row's sum."""
    return np.hstack(read_blocks(lambda p: [p.min(axis=1), p.sum(1, np.float64)], proba))


def _are_improper(least: Floats, total: Floats) -> Marks:
    # Files often hold probabilities rounded to a few decimals.
    return (least < 0) | (np.abs(total - 1) > 0.05)


def _check_sums(proba: Matrix, name: str, numbers: pd.Index | None = None) -> None:
    least, total = _summarize(proba)
    is_bad = _are_improper(least, total)
    if is_bad.any():
        row = is_bad.argmax()
        number = row if numbers is None else numbers[row]
        raise ValueError(
            f"{name} must hold probabilities, but row {number} adds up to {total[row]:.3g} and "
            f"its least value is {least[row]:.3g}."
        )


def _check_order(
    proba: Matrix, codes: Ints, classes: NDArray[np.generic], name: str, *, is_lone: bool = False
) -> None:
    """Refuse unnamed columns if another order fits the labels far better than that of `classes`."""
    predicted = np.concatenate(read_blocks(lambda block: block.argmax(axis=1), proba))
    counts = np.zeros((len(classes), proba.shape[1]))
    np.add.at(counts, (codes, predicted), 1)
    _, best = linear_sum_assignment(counts, maximize=True)
    moved = np.flatnonzero(best != np.arange(len(classes)))
    gained, lost = counts[moved, best[moved]], counts[moved, moved]
    # A weak model also fits another order a little better, by chance. So a class counts as swapped
    # only if most of its rows go to one column, and most of that column's rows are its own.
    is_taken = (gained > 0.5 * counts[moved].sum(axis=1)) & (
        gained > 0.5 * counts[:, best[moved]].sum(axis=0)
    )
    is_clear = gained - lost > 3 * np.sqrt(gained + lost)
    wrong = moved[is_taken & is_clear]
    if len(wrong) < 2:
        return
    if is_lone:
        raise ValueError(
            f"The scores in {name} seem to be for the other class, {list_values(classes[:1])}. "
            "Name their column after its class, as in p_cat."
        )
    is_sorted = (np.sort(classes) == classes).all()
    raise ValueError(
        f"The columns of {name} have no names, and do not seem to be in the "
        f"{'sorted' if is_sorted else 'numbered'} order of the classes, {list_values(classes)}: "
        f"the rows of {list_values(classes[wrong[:1]])} score highest in column {best[wrong[0]]}. "
        "Name the columns by label, as in a DataFrame."
    )
