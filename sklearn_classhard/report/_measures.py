"""The comparison of the paper's measures with a report's accuracies."""

import warnings

import numpy as np

from .._evaluation import PlannedOutcome
from .._utils import Ints
from ..analysis import Analysis, analyze
from ..bias import EnsembleClassBias
from ..exceptions import ConstantInputWarning


class MeasureComparison:
    """Its own copy of some training `rows`, so that they can be measured now or later."""

    NAME = "The comparison of measures"

    def __init__(self, outcome: PlannedOutcome, rows: Ints) -> None:
        plan, model = outcome.plan, outcome.model
        data = plan.training.take(rows[np.isin(plan.training.labels[rows], outcome.data.classes)])
        if plan.features.sees_pixels(data):
            data = data.with_rows(np.array(data.X))
        else:
            data = data.with_rows(plan.embed(data))
        if data.blocks.max() + 1 < len(data):
            data = data.with_groups(data.blocks)  # so that copies are not each other's neighbours
        self._data, self._device = data, plan.features.device
        self._ensemble = model if isinstance(model, EnsembleClassBias) else None
        self._class_bias = outcome.recall if self._ensemble is None else None

    def run(self) -> Analysis:
        """Measure the rows, and correlate each measure with the accuracies."""
        # If all classes are served alike, the report's first finding says so.
        with warnings.catch_warnings(action="ignore", category=ConstantInputWarning):
            return analyze(
                self._data,
                ensemble=self._ensemble,
                class_bias=self._class_bias,
                scale=False,
                device=self._device,
            )
