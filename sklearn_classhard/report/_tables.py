"""What a result's CSV files and summary hold."""

import numpy as np
import pandas as pd

from .._output import as_records
from ._study import Study


def list_classes(study: Study) -> pd.DataFrame:
    """Return a row a class, hardest first."""
    data, table = study.data, study.outcome.stability.classes.drop(columns="std")
    table.insert(0, "n_samples", pd.Series(data.sizes, data.classes))
    outcome = study.outcome
    graded = outcome if outcome.has_probabilities else study.subject.forecast
    tiers = graded.describe_tiers(outcome.data)
    table = table.join(tiers[["mean_hardness", "hard_rate"]]).join(study.worst_rivals)
    suspects = study.review.suspects["label"].value_counts()
    cause = "" if study.diagnosis is None else study.diagnosis.causes_["cause"]
    return table.assign(
        n_suspects=suspects.reindex(table.index, fill_value=0),
        cause=cause,
        n_scored=pd.Series(outcome.data.sizes, outcome.recall.index),
        precision=outcome.precision,
        f1=outcome.f1,
    )


def list_samples(study: Study) -> pd.DataFrame:
    """Return a row a sample, in input order, with what identifies it."""
    table = study.samples.reset_index(drop=True).join(
        study.review.verdicts[["suggested", "suspect"]]
    )
    order = study.review.order
    table["suspicion"] = study.review.verdicts["suspicion"]
    table["review_order"] = pd.Series(np.arange(1, len(order) + 1), order, "Int64")
    numbers, copies = study.rows.numbers, study.review.copies
    table["copy_of"] = pd.Series(numbers[copies["first"]], copies.index, "Int64")
    table["conflicting_copy"] = table.index.isin(copies.index[copies["conflicts"]])
    if study.plan.test is not None:
        table["copied_to_test"] = study.plan.test.is_copied
    if not study.is_real.all():
        table["made_up"] = ~study.is_real
    if study.plan.trial:
        table["fold_group"] = study.plan.training.groups
    table = table.set_axis(numbers).rename_axis("row")
    return _add_identifiers(table, study.rows.known_by)


def list_test_samples(study: Study) -> pd.DataFrame | None:
    """Return a row for each test row that the accuracies rest on, if they rest on any."""
    outcome = study.outcome
    if not study.plan.is_on_test:
        return None
    known_by = outcome.rows.known_by
    table = outcome.list_samples(outcome.data).reset_index(drop=True)
    table.insert(1, "predicted", outcome.confusion.columns[outcome.predicted])
    table = table.join(study.subject.test_verdicts[["suggested", "suspect"]])
    if not outcome.has_probabilities:
        table = table.drop(columns=["hardness", "tier"])
    return _add_identifiers(table.set_axis(known_by.index).rename_axis("row"), known_by)


def _add_identifiers(table: pd.DataFrame, known_by: pd.DataFrame) -> pd.DataFrame:
    own = [*table, "row"]
    known_by = known_by.rename(columns=lambda name: f"input_{name}" if name in own else name)
    return table.join(known_by)


def list_test_copies(study: Study) -> pd.DataFrame:
    """Return each test row that copies a training row, with that row and both labels."""
    test, test_rows = study.plan.test, study.plan.dataset.test
    if test is None or test_rows is None:
        return pd.DataFrame(columns=["test_row", "class", "copy_of", "training_class"])
    rows = np.flatnonzero(test.originals >= 0)
    originals = test.originals[rows]
    table = {
        "test_row": test_rows.numbers[rows],
        "class": test.data.labels[rows],
        "copy_of": study.rows.numbers[originals],
        "training_class": study.data.labels[originals],
    }
    return pd.DataFrame(table)


def summarize(
    study: Study, classes: pd.DataFrame, findings: dict[str, str], alarms: dict[str, str]
) -> dict[str, object]:
    """Return the content of `summary.json`."""
    plan, diagnosis = study.plan, study.diagnosis
    settings = plan.dataset.describe_choices() | study.predictor.list_settings()
    settings |= {
        "seed": plan.features.seed,
        "device": plan.features.device,
        "embedding": plan.features.name,
        "scored_on": "test rows" if plan.is_on_test else "folds",
    }
    if plan.trial:
        settings["groups" if plan.ties.places is None else "time"] = plan.trial.candidate.column
    if study.measures:
        settings["analysed_rows"] = len(study.measured)
    return {
        "kind": "report",
        "data": {"name": plan.dataset.name, "shape": study.rows.X.shape, "notes": study.notes},
        "settings": settings,
        "alarms": alarms,
        "findings": findings,
        "classes": as_records(classes.reset_index()),
        "actions": as_records(diagnosis and diagnosis.actions_),
        "effects": []
        if diagnosis is None
        else diagnosis.effects_.reindex(columns=classes.index).to_numpy().tolist(),
        "accuracy": float(study.outcome.is_right.mean()),
        "slices": as_records(diagnosis and diagnosis.slices_.drop(columns=["members", "examples"])),
        "periods": as_records(study.periods and study.periods.recall.reset_index()),
        "test_copies": as_records(list_test_copies(study)),
        "complexity": study.complexity and study.complexity.values_.to_dict(),
    }
