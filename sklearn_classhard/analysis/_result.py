"""The tables of a study, and their summary in words."""

from dataclasses import dataclass

import pandas as pd

from ..bias import EnsembleClassBias


@dataclass(frozen=True, repr=False, eq=False)
class Analysis:
    """What `analyze` found. Print it for a summary.

    Attributes
    ----------
    classes : DataFrame
        A row a class, hardest first: `n_samples`; the mean `accuracy` and its `accuracy_std` over
        the members; and, under the best measure, `mean_hardness`, `hard_rate` and `easy_rate`.
    correlations : DataFrame
        A row for each `space`, `measure` and `statistic`, best first: the `correlation` with class
        accuracy, its `p_value`, and the `score`, which is 1 for a perfect predictor of errors.
    samples : DataFrame
        A row a sample, in input order: its `class`, and its `hardness` and `tier` under the best
        measure.
    hardness : DataFrame
        A row a sample, and a column for each space and measure. Larger is harder.
    member_accuracy : DataFrame
        Members x classes.
    ensemble : EnsembleClassBias or None
        The fitted ensemble, or None if `class_bias` was given as a table.
    method : str
        The kind of correlation.
    """

    classes: pd.DataFrame
    correlations: pd.DataFrame
    samples: pd.DataFrame
    hardness: pd.DataFrame
    member_accuracy: pd.DataFrame
    ensemble: EnsembleClassBias | None
    method: str

    @property
    def best(self) -> pd.Series:
        """The first row of `correlations`."""
        return self.correlations.iloc[0]

    def __repr__(self) -> str:
        return "\n\n".join([self._list_classes(), self._list_measures(), self._conclude()])

    def _list_classes(self) -> str:
        table = self.classes[["n_samples", "accuracy", "accuracy_std"]].dropna(axis=1)
        table = table.rename(columns={"n_samples": "rows", "accuracy_std": "std"}).reset_index()
        n_members = len(self.member_accuracy)
        source = f" (mean of {n_members} members)" if n_members > 1 else ""
        text = table.to_string(index=False, float_format="{:.3f}".format, col_space=6)
        return f"Classes from hardest to easiest, by accuracy{source}\n\n{text}"

    def _list_measures(self) -> str:
        # Each measure's best row, since the rows are sorted.
        table = self.correlations.drop_duplicates("measure")
        text = table[["measure", "space", "statistic", "correlation", "p_value"]].to_string(
            index=False,
            formatters={"correlation": "{:+.2f}".format, "p_value": "{:.4f}".format},
            col_space=10,
        )
        return (
            f"Each measure's best {self.method.title()} correlation with class accuracy\n"
            f"(negative is expected of a mean or a hard rate, positive of an easy rate)\n\n{text}"
        )

    def _conclude(self) -> str:
        best = self.best
        if best["score"] <= 0:
            return "No measure predicts which classes are hard."
        statistic = "class mean" if best["statistic"] == "mean" else f"{best['statistic']} rate"
        return (
            f"Best predictor: the {statistic} of {best['measure']} in the {best['space']} space "
            f"({best['correlation']:+.2f}).\nIt is the best of {len(self.correlations)} tries, so "
            "its p-value is too hopeful."
        )
