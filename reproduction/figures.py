"""Draw the paper's figures and table, and the sweep, from the result tables."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from .groups import CLASSES, GROUPS, in_space, score
from .hardness import Tables
from .scales import DATASETS, SETTINGS

_NAMES = dict(zip(DATASETS, ("MNIST", "KMNIST", "FashionMNIST", "CIFAR-10"), strict=True))
_TIER_COLORS = {"easy": "#009E73", "medium": "#0072B2", "hard": "#D55E00"}
_P_COLORS = {"p < 0.001": "#08306B", "p < 0.01": "#2171B5", "p < 0.05": "#6BAED6", "": "#BBBBBB"}
_STATISTICS = {"easy": "easy rate", "hard": "hard rate", "mean": "class mean"}


def draw(tables: Tables, folder: Path) -> None:
    """Write every figure, and table 1."""
    correlations = tables["correlations"]
    models = in_space(correlations, "model")
    figures = {
        "figure_1": _sorted_scores(tables["curves"], tables["families"]),
        "figure_2": _ensemble_sizes(tables["accuracy"]),
        "figure_3": _longer_training(tables["epochs"]),
        "figure_4": _bars(pd.concat([in_space(correlations, "pixels"), models]), "Pixels"),
        "figure_5": _bars(in_space(correlations, "pca"), "PCA, half the dimension"),
        "figure_5_whitened": _bars(in_space(correlations, "whitened"), "The same PCA, whitened"),
        "sweep": _sweep(correlations[correlations["setting"] == "part"]),
    }
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png", dpi=90)
    spread = tables["spread"].pivot(index=["dataset", "setting"], columns="of", values="std")
    spread = spread[["dataset", "class_mean", "class_max"]].rename(columns={"dataset": "overall"})
    spread.to_csv(folder / "table_1.csv", float_format="%.4f")


def _grid(title: str, n_rows: int, n_columns: int, size: tuple[float, float], **shared):
    figure = Figure((size[0] * n_columns, size[1] * n_rows), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(n_rows, n_columns, squeeze=False, **shared)


def _sorted_scores(curves: pd.DataFrame, families: pd.DataFrame) -> Figure:
    figure, axes = _grid("Sorted scores on MNIST, full setting", 4, 4, (3.2, 2.2), sharex=True)
    tiers = families.query("dataset == 'mnist' and setting == 'full'").set_index("measure")
    curves = curves.drop(columns="space").set_index("measure").drop(GROUPS["geometric curvature"])
    shares = curves.columns.astype(float)
    for ax, (measure, values) in zip(axes.flat, curves.iterrows(), strict=True):
        family, easy, hard = tiers.loc[measure, ["family", "easy_share", "hard_share"]]
        colors = np.array([*_TIER_COLORS.values()])[(shares > easy) * 1 + (shares > 1 - hard)]
        ax.scatter(shares, values, s=6, c=colors)
        ax.set_title(f"{measure}: {family.replace('_', ' ')}", fontsize="medium")
    figure.supxlabel("Share of the rows")
    handles = [Patch(color=color, label=tier) for tier, color in _TIER_COLORS.items()]
    figure.legend(handles=handles, loc="outside lower right", ncols=3)
    return figure


def _plot_running_mean(ax, members: pd.DataFrame, title: str) -> None:
    ax.set(title=title, xlabel="Members")
    ax.plot(np.arange(len(members)) + 1, members[CLASSES].expanding().mean(), label=CLASSES)
    ax.xaxis.get_major_locator().set_params(integer=True)


def _add_class_legend(figure: Figure, ax) -> Figure:
    figure.legend(*ax.get_legend_handles_labels(), title="Class", loc="outside right center")
    figure.supylabel("Mean class accuracy")
    return figure


def _ensemble_sizes(accuracy: pd.DataFrame) -> Figure:
    figure, axes = _grid("Class bias as the ensemble grows", 2, 4, (3.4, 3))
    for (row, column), ax in np.ndenumerate(axes):
        name, setting = DATASETS[column], SETTINGS[row]
        members = accuracy[(accuracy["dataset"] == name) & (accuracy["setting"] == setting)]
        if members.empty:
            ax.set_axis_off()
            ax.text(0.5, 0.5, f"{_NAMES[name]}, {setting}: not run", ha="center")
        else:
            _plot_running_mean(ax, members, f"{_NAMES[name]}, {setting}")
    return _add_class_legend(figure, axes[0, 0])


def _longer_training(epochs: pd.DataFrame) -> Figure:
    figure, axes = _grid("Longer training on FashionMNIST", 2, 3, (4, 3), sharey="row")
    for setting, (short, long, by_epoch) in zip(SETTINGS, axes, strict=True):
        rows = epochs[epochs["setting"] == setting]
        for ax, epoch in ((short, rows["epoch"].max() // 4), (long, rows["epoch"].max())):
            _plot_running_mean(ax, rows[rows["epoch"] == epoch], f"{setting}, {epoch} epochs")
        by_epoch.plot(rows.groupby("epoch")[CLASSES].mean())
        by_epoch.set(title=f"{setting}, all members", xlabel="Epoch")
    return _add_class_legend(figure, axes[0, 0])


def _bars(rows: pd.DataFrame, title: str) -> Figure:
    title += ": Spearman's correlation with class accuracy (narrow bars: full setting)"
    figure, axes = _grid(title, 4, 3, (5.5, 2.6), sharex="col", sharey=True)
    for (row, column), ax in np.ndenumerate(axes):
        name, (statistic, heading) = DATASETS[row], list(_STATISTICS.items())[column]
        alike = rows[rows["statistic"] == statistic]
        measures = pd.Index([m for g in GROUPS.values() for m in g if m in set(alike["measure"])])
        for setting, shift, width in (("part", -0.14, 0.52), ("full", 0.27, 0.22)):
            bars = alike[(alike["dataset"] == name) & (alike["setting"] == setting)]
            colors = np.array([*_P_COLORS.values()])[
                np.digitize(bars["p_value"], [1e-3, 0.01, 0.05])
            ]
            places = measures.get_indexer(bars["measure"]) + shift
            ax.bar(places, bars["correlation"], width, color=list(colors) or None)
        expected = "positive" if statistic == "easy" else "negative"
        ax.set(title=f"{_NAMES[name]}, {heading} ({expected} expected)", ylim=(-1, 1))
        ax.set_xticks(range(len(measures)), measures, rotation=90)
        ax.axhline(0, color="black", linewidth=0.6)
        ax.grid(axis="y", alpha=0.3)
    handles = [Patch(color=color, label=p or "otherwise") for p, color in _P_COLORS.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=4)
    return figure


def _sweep(rows: pd.DataFrame) -> Figure:
    title = "How well each group predicts class bias after PCA (dots: on pixels)"
    figure, axes = _grid(title, 2, 4, (2.8, 2.6), sharex="col", sharey=True)
    shown = ("separation", "density", "dispersion", "curvature", "geometric curvature")
    for i, group in enumerate(shown):
        members = rows[rows["measure"].isin(GROUPS[group])]
        means = (
            score(members).groupby([members[k] for k in ("dataset", "space", "dimension")]).mean()
        )
        for (row, column), ax in np.ndenumerate(axes):
            name, space = DATASETS[column], ("pca", "whitened")[row]
            ax.plot(means[name, space], color=f"C{i}", label=group)
            ax.plot(means[name, "pixels"], "o", color=f"C{i}")
            ax.set(
                title=f"{_NAMES[name]}, {('plain', 'whitened')[row]}", xscale="log", ylim=(-1, 1)
            )
            ax.axhline(0, color="black", linewidth=0.6)
    figure.supylabel("Score (1: the expected order)")
    for ax in axes[-1]:
        ax.set_xlabel("Dimensions")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure
