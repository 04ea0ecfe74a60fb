"""What a report's CSV files and summary hold."""

import json
from typing import Any

import numpy as np
import pandas as pd

from ._study import Study


def list_classes(study: Study) -> pd.DataFrame:
    """Return a row a class, hardest first."""
    table, forecast = study.stability.classes.drop(columns="std"), study.quick.classes
    table.insert(0, "n_samples", forecast["n_samples"])
    table = table.join(forecast[["mean_hardness", "hard_rate"]]).join(study.worst_rivals)
    suspects = study.clear_suspects["label"].value_counts()
    return table.assign(n_suspects=suspects.reindex(table.index, fill_value=0))


def list_samples(study: Study) -> pd.DataFrame:
    """Return a row a sample, in input order, with what identifies it."""
    table = study.quick.samples.reset_index(drop=True)
    table["suggested"] = study.suspects["suggested"]
    table["suspect"] = table.index.isin(study.clear_suspects.index)
    table = table.set_axis(study.source.rows.index).rename_axis("row")
    known_by = study.source.rows
    return table.join(
        known_by.rename(columns=lambda name: f"input_{name}" if name in [*table, "row"] else name)
    )


def summarize(study: Study, classes: pd.DataFrame, findings: dict[str, str]) -> dict[str, Any]:
    """Return the content of `summary.json`."""
    settings = study.settings
    used: dict[str, Any] = {
        "class_bias": settings.mode,
        "seed": settings.seed,
        "device": settings.device,
    }
    if settings.mode == "ensemble":
        used |= {"model": study.model, "n_estimators": settings.n_estimators}
    if study.analysis:
        used["analysed_rows"] = len(study.trained)
    return {
        "kind": "report",
        "data": {
            "name": study.source.name,
            "shape": np.shape(study.source.X),
            "notes": study.notes,
        },
        "settings": study.source.settings | used,
        "findings": findings,
        "classes": json.loads(classes.reset_index().to_json(orient="records")),
        "complexity": study.complexity and study.complexity.values_.to_dict(),
    }
