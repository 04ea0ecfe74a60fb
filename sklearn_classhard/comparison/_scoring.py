"""Get two versions' answers for the same held-out rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .._utils import Ints, count, list_values
from ..datasets import Dataset, Role
from ._answers import PairedAnswers
from ._classes import ClassChanges, match_classes
from ._edited_rows import ADVICE, check_for_twins, find_twins
from ._folds import join_blocks, share_folds
from ._matching import Matches, match_rows
from ._version import Version, estimate_training_std, sample_alike

# What the other rows gain unfairly from each wrong row that is dropped, or is relabelled.
_OPTIMISM = 0.4, 0.6
_FEWEST_EDITED = 5
_MANY_REPEATS = 0.05  # of the rows


def score_versions(old: Version, new: Version) -> PairedAnswers:
    """Fit the forecast on each version, and score both on the test rows or in the same folds."""
    shared = _match_edited_rows(old, new, match_rows(old.rows, new.rows))
    matches, notes = shared.positions, list[str]()
    sample_alike(old, new, matches)
    old_test, new_test = old.test or new.test, new.test or old.test
    if old_test and new_test and _can_score(old, old_test):
        rows, scored_on = _score_on_test(old, new, shared, old_test, new_test, notes), "test rows"
    else:
        rows, scored_on = _score_in_folds(old, new, shared), "folds"
    has_one_truth = scored_on == "test rows" and rows["old_label"].equals(rows["new_label"])
    classes = match_classes(old.labels, new.labels, matches, has_one_truth=has_one_truth)
    stds = pd.Series(estimate_training_std(old, new, matches))
    found = PairedAnswers(
        classes.rename_all(rows, has_one_truth=has_one_truth),
        classes.former_names,
        set(classes.rename_new(new.labels)),
        scored_on,
        _count_rows(old, new, matches, classes),
        [*_describe_inputs(old, new), *_describe_samples(old, new), *notes, *classes.describe()],
        stds.groupby(classes.rename_old(old.data.classes)).max().to_dict(),
    )
    training, places = _pair_up(old.rows, new.rows, matches)
    training.loc[: len(matches) - 1, "old_label"] = classes.rename_old(old.labels)
    training.loc[places, "new_label"] = classes.rename_new(new.labels)
    found.training_rows = training[["row", "old_label", "new_label"]]
    if scored_on == "folds":
        _allow_for_chosen_rows(found)
    return _leave_out_unanswered(found)


def _count_rows(old: Version, new: Version, matches: Ints, classes: ClassChanges) -> dict[str, int]:
    is_matched = matches >= 0
    before = classes.rename_old(old.labels)[is_matched]
    after = classes.rename_new(new.labels)[matches[is_matched]]
    return {
        "matched": int(is_matched.sum()),
        "dropped": int(np.sum(~is_matched)),
        "added": len(new.labels) - int(is_matched.sum()),
        "relabelled": int(np.sum(before != after)),
    }


def _describe_inputs(old: Version, new: Version) -> list[str]:
    """Tell of the changes that the counts of rows do not show, or that the forecast ignores."""
    notes = []
    before, after = (each.rows.columns(Role.FEATURE, Role.TEXT) for each in (old, new))
    if dropped := [name for name in before if name not in after]:
        notes.append(f"The new version lacks the features {list_values(dropped)}.")
    if added := [name for name in after if name not in before]:
        notes.append(
            f"The new version adds the features {list_values(added)}. A gain from those holds only "
            "if they are known in time to be used."
        )
    n_before, n_after = (len(each.data) - each.n_usable for each in (old, new))
    if abs(n_after - n_before) > _MANY_REPEATS * len(old.data):
        notes.append(
            f"The old version has {count(n_before, 'repeated row')}, and the new one {n_after:,}. "
            "The forecast counts each row once, but repeats may sway another model as class "
            "weights do."
        )
    return notes


def _describe_samples(old: Version, new: Version) -> list[str]:
    if all(version.limit == version.n_usable for version in (old, new)):
        return []
    return [
        f"The models were fitted on samples: {old.limit:,} rows of the old version, and "
        f"{new.limit:,} of the new one."
    ]


def _leave_out_unanswered(found: PairedAnswers) -> PairedAnswers:
    rows = found.rows
    is_unanswered = rows["old_label"].notna() & rows["new_answer"].isna()
    if is_unanswered.sum() == rows["old_label"].count():
        raise ValueError(f"The two versions have neither rows nor features in common. {ADVICE}")
    if not is_unanswered.any():
        return found
    note = (
        "The new version has other features or values, so "
        f"{count(int(is_unanswered.sum()), 'dropped row')} could not be scored, and count for "
        "neither."
    )
    return replace(found, rows=rows[~is_unanswered], notes=[*found.notes, note])


def _allow_for_chosen_rows(found: PairedAnswers) -> None:
    """Notice if the rows that were dropped or relabelled are those that the model got wrong.

    Such a row disagrees with its neighbours, so their labels helped to choose it, and they gain
    more from its loss than new rows would. benchmarks/comparison.py measures by how much.
    """
    rows = found.rows[found.rows["old_label"].notna()]
    is_wrong = rows["old_answer"] != rows["old_label"]
    is_changed = rows["new_label"] != rows["old_label"]  # a dropped row has no new label
    surplus = float((is_wrong - is_wrong.mean())[is_changed].sum())
    if surplus > 3 * np.sqrt(is_changed.sum() * is_wrong.var()):
        share_relabelled = rows["new_label"][is_changed].notna().mean()
        found.optimism = np.interp(share_relabelled, [0, 1], _OPTIMISM) * surplus / len(rows)
        found.notes.append(
            "Unusually many of the changed rows are ones that the model got wrong. If the other "
            f"rows' labels helped to choose them, that may add up to {100 * found.optimism:.1f} "
            "points to a change. The intervals allow for that, and test rows would avoid it."
        )


def _pair_up(old: Dataset, new: Dataset, matches: Ints) -> tuple[pd.DataFrame, Ints]:
    """List the old rows and then the added ones. Also return each new row's place in that list."""
    n_old, is_matched = len(matches), matches >= 0
    added = np.setdiff1d(np.arange(len(new)), matches)
    places = np.empty(len(new), np.int64)
    places[matches[is_matched]] = np.flatnonzero(is_matched)
    places[added] = n_old + np.arange(len(added))
    columns = ["old_label", "new_label", "old_answer", "new_answer"]
    rows = pd.DataFrame(None, range(n_old + len(added)), columns, dtype=object)
    rows.loc[: n_old - 1, "old_label"] = old.labels.astype(object)
    rows.loc[places, "new_label"] = new.labels.astype(object)
    return rows.assign(row=np.concatenate([old.numbers, new.numbers[added]])), places


def _match_edited_rows(old: Version, new: Version, shared: Matches) -> Matches:
    matches = shared.positions.copy()
    dropped, added = np.flatnonzero(matches < 0), np.setdiff1d(np.arange(len(new.data)), matches)
    if min(len(dropped), len(added)) < _FEWEST_EDITED or not new.takes(old.rows):
        return shared
    rows, twins = find_twins(
        new.conform(old.rows.take(dropped).inputs), new.rows.take(added).inputs
    )
    matches[dropped[rows]] = added[twins]
    return replace(shared, positions=matches)


def _score_in_folds(old: Version, new: Version, shared: Matches) -> pd.DataFrame:
    matches = shared.positions
    rows, places = _pair_up(old.rows, new.rows, matches)
    n_old, dropped = len(matches), np.flatnonzero(matches < 0)
    rows["block"] = blocks = join_blocks(old, new, places, len(rows))
    folds = share_folds(old, new, places, blocks)
    rows.loc[: n_old - 1, "old_answer"] = old.answer_in_folds(folds.take(np.arange(n_old)))
    rows.loc[places, "new_answer"] = new.answer_in_folds(folds.take(places))
    if len(dropped) and new.takes(old.rows) and not shared.is_recoded:
        is_added = places >= n_old
        check_for_twins(
            new.conform(old.rows.take(dropped).inputs),
            new.rows.take(np.flatnonzero(is_added)).inputs,
            np.concatenate([blocks[dropped], blocks[n_old:]]),
            is_mostly_new=bool(is_added.mean() > 0.5),
        )
        rows.loc[dropped, "new_answer"] = new.answer_without(
            old, dropped, folds.fold_of_row[dropped]
        )
    made_up = np.r_[np.flatnonzero(old.plan.ties.is_made_up), places[new.plan.ties.is_made_up]]
    return rows.drop(index=made_up).reset_index(drop=True)


def _can_score(version: Version, test: Dataset) -> bool:
    """Whether a report on this version would score these test rows."""
    if not version.takes(test):
        raise ValueError("The test rows lack features that one of the two versions has.")
    return version.plan.hold_out(test).can_be_scored


def _score_on_test(
    old: Version,
    new: Version,
    shared: Matches,
    old_test: Dataset,
    new_test: Dataset,
    notes: list[str],
) -> pd.DataFrame:
    """Score both on the old version's test rows, so that dropping one of those gains nothing."""
    if not new.takes(new_test):
        raise ValueError("The test rows lack features that one of the two versions has.")
    tests = Matches(np.arange(len(old_test)), is_recoded=False)
    takes_old = new.takes(old_test)
    if new_test is not old_test:
        tests = match_rows(old_test, new_test)
        takes_old &= not (tests.is_recoded or shared.is_recoded)
    if shared.is_recoded and not tests.is_recoded:
        notes.append(
            "The new version's rows have other values, but the test rows are the same for both. If "
            "its units changed, that alone makes it worse: give each version its own test rows."
        )
    rows, places = _pair_up(old_test, new_test, tests.positions)
    n_old, held_out = len(old_test), old.plan.hold_out(old_test)
    rows["block"] = np.concatenate([held_out.data.blocks, np.arange(n_old, len(rows))])
    rows.loc[: n_old - 1, "old_answer"] = old.answer_test_rows(held_out)
    if held_out.leaks.any():
        notes.append("No model was fitted on a copy of a test row, or on a test row's group.")
    # The new version's own test rows serve where they differ, as in features or added classes.
    if len(rows) > n_old or not takes_old or (tests.positions >= 0).all():
        rows.loc[places, "new_answer"] = new.answer_test_rows(new.plan.hold_out(new_test))
    left = np.flatnonzero(rows["new_answer"].isna().to_numpy()[:n_old])
    if len(left) and takes_old:
        rows.loc[left, "new_answer"] = new.answer_test_rows(new.plan.hold_out(old_test))[left]
    return rows.drop(index=np.flatnonzero(held_out.is_made_up)).reset_index(drop=True)
