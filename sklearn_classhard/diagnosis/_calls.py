"""Write the line of code that carries out each piece of advice."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Calls:
    """Lines of code that use the same rows, features and probabilities as the diagnosis did.

    Attributes
    ----------
    rows : str
        The name under which the code refers to what the forecast was given.
    groups, groups_val : str or None
        Its code for what keeps rows in one fold, if anything does, and for that of the test rows.
    has_proba, has_proba_val : bool
        Whether the user gave probabilities for the training rows, and for the test rows.
    is_model_fitted : bool
        Whether the user's model was trained beforehand.
    needs_report : bool
        Whether a report has set columns aside, chosen the folds or run the user's model, as no call
        on `X` would.
    has_made_up_rows : bool
        Whether `X` has such rows. A line that would score them in folds is then left empty.
    """

    embedding: object
    rows: str = "X"
    groups: str | None = None
    groups_val: str | None = None
    has_test_rows: bool = False
    has_proba: bool = False
    has_proba_val: bool = False
    is_model_fitted: bool = False
    needs_report: bool = False
    has_made_up_rows: bool = False

    def balance(self, loss: float | None) -> str:
        """Wrap the user's model, with the default loss of accuracy or another."""
        option = "" if loss is None else f", max_accuracy_loss={loss}"
        if self.has_test_rows:  # the trial has fitted the offsets on those
            fitted = "model" if self.is_model_fitted else "model.fit(X, y)"
            return f"RecallBalancer(FrozenEstimator({fitted}){option}).fit(X_val, y_val)"
        if self.has_made_up_rows:
            return ""
        return f"RecallBalancer(model{option}).fit(X, {self._labels})"

    def change_model(self) -> str:
        """Score the same rows with the forecast."""
        if self.has_made_up_rows and not self.has_test_rows:
            return ""
        if self.needs_report:
            return "report.diagnosis.forecaster_.class_accuracy_"
        arguments = f"{self.rows}, {self._labels}{self._test_rows}"
        return f"ClassBiasForecaster({self._embedding}).fit({arguments}).class_accuracy_"

    def drop_suspects(self) -> str:
        """Find the rows to keep."""
        if self.needs_report:
            return 'kept_positions = report.samples.query("not suspect").index'
        arguments = f"{self.rows}, {self._labels}" + (", proba=proba" if self.has_proba else "")
        if self._embedding:
            arguments += f", geometry=ClassBiasForecaster({self._embedding})"
        return f'kept = suspect_labels({arguments}).query("not suspect").index'

    def collect(self, n_rows: int) -> str:
        """Share out new rows."""
        if self.needs_report:
            return f"report.diagnosis.plan_collection({n_rows})"
        arguments = f"{self.rows}, {self._labels}{self._test_rows}"
        arguments += ", proba=proba" * self.has_proba + ", proba_val=proba_val" * self.has_proba_val
        return f"ClassDiagnosis({self._embedding}).fit({arguments}).plan_collection({n_rows})"

    def merge(self, first: object, second: object) -> str:
        """Give the first class the second's label, among the test rows too."""
        change = f"replace({first!r}, {second!r})"
        if not isinstance(first, int | float):
            # A label that a file spells as text may be a number or a date in the user's own frame.
            change = f"map(str).replace({str(first)!r}, {str(second)!r})"
        names = ["y", "y_val"] if self.has_test_rows else ["y"]
        return "; ".join(f"{name} = pandas.Series({name}).{change}" for name in names)

    @property
    def _labels(self) -> str:
        return f"y, groups={self.groups}" if self.groups else "y"

    @property
    def _test_rows(self) -> str:
        if not self.has_test_rows:
            return ""
        groups = f", groups_val={self.groups_val}" if self.groups_val else ""
        return f", X_val={self.rows}_val, y_val=y_val{groups}"

    @property
    def _embedding(self) -> str:
        if self.embedding == "auto":
            return ""
        return repr(self.embedding) if isinstance(self.embedding, str) else "embedding"
