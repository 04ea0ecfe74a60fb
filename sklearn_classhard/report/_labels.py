"""Which training rows' labels deserve a look, and in what order."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .._data import LabeledData
from .._utils import Floats, Ints, Marks, count, in_percent, name_some, quoted
from ..forecast import LabelVerdicts, judge_labels

_FIRST_ROWS = 100  # can be reviewed whatever the verdict
_NEAR_ZERO = 0.01  # a share of the labels


@dataclass(eq=False)
class LabelReview:
    """The verdicts on the labels of `data`.

    Attributes
    ----------
    forecast : ndarray of shape (n_rows, n_classes)
        The forecast's probabilities, out of fold.
    members : mapping of ndarray
        Those of each member of its panel.
    users : ndarray of shape (n_rows, n_classes) or None
        Those of the user's model, if it has any for all these rows.
    is_real : ndarray of shape (n_rows,)
        Marks the rows to judge. Made-up ones would set what counts as typical of their class.
    """

    data: LabeledData
    forecast: Floats
    members: Mapping[str, Floats]
    users: Floats | None
    is_real: Marks

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """How suspect each row's label is. A made-up row keeps its label, and has no suspicion."""
        labels = self.data.labels
        table = pd.DataFrame(
            {"label": labels, "suggested": labels, "suspicion": np.nan, "suspect": False}
        )
        judged = self._judged.table.set_axis(table.index[self.is_real])
        return pd.concat([judged, table[~self.is_real]]).sort_index()

    @cached_property
    def suspects(self) -> pd.DataFrame:
        """The rows whose label is wrong or a chance outcome, most suspect first."""
        flagged = self.verdicts[self.verdicts["suspect"]]
        return flagged.sort_values("suspicion", ascending=False, kind="stable")

    @cached_property
    def copies(self) -> pd.DataFrame:
        """Each row that has copies: the first row of its set, and whether their labels differ."""
        rows = pd.DataFrame({"set": self.data.copies, "code": self.data.codes})
        rows = rows[rows["set"].duplicated(keep=False)]
        sets = rows.assign(row=rows.index).groupby("set")
        first, n_labels = sets["row"].transform("min"), sets["code"].transform("nunique")
        return pd.DataFrame({"first": first, "conflicts": n_labels > 1})

    @cached_property
    def order(self) -> Ints:
        """The suspects, the conflicting copies and the first rows of all, most suspect first."""
        is_listed = self.verdicts["suspect"].to_numpy().copy()
        is_listed[self.copies.index[self.copies["conflicts"]]] = True
        suspicion = self.verdicts["suspicion"].to_numpy()[self.data.order]
        rows = self.data.order[np.argsort(-suspicion, kind="stable")]
        is_listed[rows[:_FIRST_ROWS]] = True
        return rows[is_listed[rows]]

    def describe(self) -> str:
        """Say about how many labels look wrong, or that none do, or that this cannot be told."""
        if not self.suspects.empty:
            return self._describe_suspects()
        if self._judged.only_guesses:
            verb = "is" if self.users is None else "are"
            text = f"That cannot be told, as {self._judge} {verb} not clearly better than guessing."
        elif self._judged.most_share < _NEAR_ZERO:
            text = (
                f"None, or too few to show: by {self._judge}, under {_NEAR_ZERO:.0%} of the labels "
                "are stray errors. Wrong labels that follow the features would not show, such as "
                "those where the classes meet, or those that a rule or a model gave."
            )
        else:
            text = (
                f"That cannot be told: the errors of {self._judge} could come from overlap between "
                "the classes, from chance outcomes or from wrong labels."
            )
        return f"{text} The review starts with the most doubtful rows."

    def _describe_suspects(self) -> str:
        suspects, share = self.suspects, in_percent(len(self.suspects) / self.is_real.sum())
        text = (
            f"About {count(len(suspects), 'row')} ({share}), which by "
            f"{self._judge} would be typical of another class."
        )
        pairs = suspects.groupby(["label", "suggested"]).size()
        if pairs.max() > 1:
            label, suggested = map(quoted, pairs.idxmax())
            text += (
                f" The commonest case is {label} looking like {suggested} ({pairs.max():,} rows)."
            )
        if len(self._judged.unjudged):
            text += (
                f" That leaves out {name_some(self._judged.unjudged)}, whose rows are hardly ever "
                "found."
            )
        return (
            f"{text} Such a row has a wrong label, a chance outcome, or a cause that the models "
            "do not see. The data cannot tell which; only a look can."
        )

    @property
    def _judge(self) -> str:
        return "the forecast" if self.users is None else "your model and the forecast"

    @cached_property
    def _judged(self) -> LabelVerdicts:
        # These are the arguments that `suspect_labels` passes, so that it flags the same rows.
        members = [*self.members.values(), *([] if self.users is None else [self.users])]
        data, forecast = self.data.take(np.flatnonzero(self.is_real)), self.forecast
        if len(data) < len(self.data):
            forecast, *members = (each[self.is_real] for each in [forecast, *members])
        return judge_labels(forecast, data, members=members)
