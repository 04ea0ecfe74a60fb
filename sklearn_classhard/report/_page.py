"""Render a study as one page of HTML that needs no other file."""

import io
import warnings
from base64 import b64encode
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import shapely
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from PIL import Image

from .. import __version__
from .. import plotting as plots
from .._images import tile_images
from .._validation import Ints
from ..hardness import TIERS
from ._findings import clear_suspects, describe_bias
from ._study import Study

_LISTED_ROWS, _GALLERY_CLASSES, _GALLERY_IMAGES, _SHOWN_COLUMNS = 100, 30, 6, 10
_THUMBNAIL, _SHEET_COLUMNS = 48, 64


def render(study: Study, classes: pd.DataFrame, findings: dict[str, str]) -> str:
    """Return the page."""
    hardness = study.forecast.hardness_
    suspects = clear_suspects(study)
    listed = {
        "suspects": suspects.index.to_numpy()[:_LISTED_ROWS],
        "hardest": np.argsort(-hardness, kind="stable")[:_LISTED_ROWS],
    }
    gallery = {} if study.images is None else _choose_gallery(study, classes.index)
    mapped = study.mapped if study.space else study.mapped[:0]
    shown = np.unique(
        np.concatenate([*listed.values(), mapped, *(r for ends in gallery.values() for r in ends)])
    )
    rows = _describe_rows(study, shown)
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        version=__version__,
        study=study,
        shape=_describe_shape(study),
        findings=findings,
        bias=describe_bias(study),
        classes=classes,
        figures=_draw_figures(study, classes),
        columns=list(_cells(study, shown[:0])),
        rows=rows,
        listed=listed,
        n_suspects=len(suspects),
        gallery=gallery,
        sheet=None if study.images is None else _thumbnails(study, shown),
        space=study.space and _space_data(study, classes.index, rows),
    )


def _describe_shape(study: Study) -> str:
    if study.images is None:
        return f"{len(study.y):,} rows, {np.shape(study.source.X)[1]:,} features"
    return "{:,} images of {} \u00d7 {}".format(*study.images.shape[:3])


def _choose_gallery(study: Study, ranking: pd.Index) -> dict[Any, tuple[Ints, Ints]]:
    order, gallery = np.argsort(study.forecast.hardness_, kind="stable"), {}
    for label in ranking[:_GALLERY_CLASSES]:
        easy, hard = np.array_split(order[study.y[order] == label], 2)
        gallery[label] = easy[:_GALLERY_IMAGES], hard[-_GALLERY_IMAGES:]
    return gallery


def _cells(study: Study, rows: Ints) -> pd.DataFrame:
    """Return what identifies these rows, and their first features, as short texts."""

    def write(cell: Any) -> str:
        text = (
            ""
            if pd.isna(cell)
            else f"{cell:.6g}"
            if isinstance(cell, float | np.floating)
            else str(cell)
        )
        return text if len(text) <= 60 else f"{text[:59]}\u2026"

    parts, X = [study.source.rows.iloc[rows]], study.source.X
    if study.images is None:
        parts.append(
            X.iloc[rows] if isinstance(X, pd.DataFrame) else pd.DataFrame(X[rows]).add_prefix("x")
        )
    table = pd.concat(
        [part.iloc[:, :_SHOWN_COLUMNS].reset_index(drop=True) for part in parts], axis=1
    )
    return table.astype(object).map(write).rename(columns=str)


def _describe_rows(study: Study, shown: Ints) -> dict[int, dict[str, Any]]:
    samples, suggested = study.quick.samples.iloc[shown], study.suspects.loc[shown, "suggested"]
    table = {
        "row": study.source.rows.index[shown],
        "label": samples["class"].astype(str).to_numpy(),
        "suggested": suggested.astype(str).to_numpy(),
        "hardness": samples["hardness"].round(3).to_numpy(),
        "tier": samples["tier"].astype(str).to_numpy(),
        "cells": _cells(study, shown).to_numpy().tolist(),
        "x": np.arange(len(shown)) % _SHEET_COLUMNS,
        "y": np.arange(len(shown)) // _SHEET_COLUMNS,
    }
    return pd.DataFrame(table, shown).to_dict("index")


def _thumbnails(study: Study, shown: Ints) -> dict[str, Any]:
    """Return one picture that holds every thumbnail."""
    images: Any = study.images
    height, width = images.shape[1:3]
    step = -(-max(height, width) // (2 * _THUMBNAIL))
    layout = np.full((-(-len(shown) // _SHEET_COLUMNS), _SHEET_COLUMNS), -1)
    layout.flat[: len(shown)] = shown
    sheet = Image.fromarray(tile_images(images[:, ::step, ::step], layout))
    sides = [min(_THUMBNAIL, side) for side in (width, height)]
    sheet = sheet.resize((sides[0] * _SHEET_COLUMNS, sides[1] * len(layout)), Image.Resampling.BOX)
    for kind in ("png", "jpeg"):
        sheet.save(file := io.BytesIO(), kind, quality=85, subsampling=0)
        if file.tell() < 1_500_000:
            break
    ratio = float(np.clip(width / height, 0.5, 3))
    return {
        "url": _data_url(kind, file.getvalue()),
        "columns": _SHEET_COLUMNS,
        "lines": len(layout),
        "ratio": ratio,
    }


def _space_data(study: Study, ranking: pd.Index, rows: dict[int, dict[str, Any]]) -> dict[str, Any]:
    space: Any = study.space
    detail = np.ptp(space.embedding_.to_numpy()) / 1000
    outlines = {
        learner: [
            shapely.get_coordinates(ring).round(3).tolist()
            for ring in shapely.get_rings(shapely.get_parts(shape.simplify(detail)))
        ]
        for learner, shape in space.footprints_.loc["good", "shape"].items()
    }
    return {
        "places": space.embedding_.round(3).to_numpy().tolist(),
        "rows": [rows[row] for row in study.mapped],
        "errors": space.losses_.round(2).to_dict("list"),
        "outlines": outlines,
        "classes": list(map(str, ranking)),
        "columns": list(_cells(study, study.mapped[:0])),
    }


def _draw_figures(study: Study, classes: pd.DataFrame) -> dict[str, str]:
    top, samples = classes.index[:100], study.quick.samples
    rates = pd.crosstab(study.y, samples["tier"].to_numpy(), normalize="index").reindex(
        columns=TIERS, fill_value=0
    )
    displays: dict[str, plots.Display] = {
        "accuracy": plots.RankIntervalDisplay(study.stability.classes.head(100), "accuracy"),
        "confusion": plots.ClassPairDisplay(
            study.confusion.reindex(index=top, columns=top).rename_axis(columns="taken for"),
            "Share of the class",
        ),
        "curve": plots.ScoreCurveDisplay(samples["hardness"], samples["tier"].cat.codes),
        "tiers": plots.TierDisplay(rates.reindex(top)),
    }
    if study.analysis:
        table = study.analysis.correlations.query("statistic == 'mean' and space == 'input'")
        if len(classes) >= 5:
            displays["correlations"] = plots.CorrelationDisplay(table.set_index("measure"))
        if len(study.stability.running_accuracy) > 1:
            displays["running"] = plots.RunningAccuracyDisplay(study.stability.running_accuracy)
    if study.complexity:
        parts = [
            study.complexity.values_.to_frame("all rows").T,
            study.complexity.per_class_.reindex(top[[0, -1]]),
        ]
        displays["radar"] = plots.ComplexityRadarDisplay(pd.concat(parts))
    return {name: _as_svg(display) for name, display in displays.items()}


def _as_svg(display: plots.Display) -> str:
    style: Any = {
        "svg.fonttype": "none",
        "svg.hashsalt": "classhard",
        "font.sans-serif": ["DejaVu Sans", "Verdana"],
    }
    with mpl.rc_context(style), warnings.catch_warnings():
        # The browser draws the text, with whichever font has its letters.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(display.figsize, layout="constrained")
        display.plot(figure.add_subplot(polar=display.polar))
        figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    return _data_url("svg+xml", file.getvalue())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
