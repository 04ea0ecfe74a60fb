"""Say why a model only guesses, and what to do about it."""

from typing import NamedTuple

from .._evaluation import name_units
from ._study import WIDE_LEAD, Study

_NO_SIGNAL = "The features say nothing about the labels, or the rows are too few to show it."


class Guessing(NamedTuple):
    """The likely `cause`, the `advice` that follows, and whether that is to find features."""

    cause: str
    advice: str
    wants_features: bool = False


def explain_guessing(study: Study) -> Guessing:
    """Return the first explanation that fits a study whose model only guesses."""
    if study.only_model_guesses:
        return _blame_the_model(study)
    if study.only_split_guesses:
        where = "the test rows" if study.plan.is_on_test else "the folds of cv"
        return Guessing(
            "In the usual folds of the training rows, the forecast does beat guessing, with "
            f"{study.subject.forecast_of_training.recall.mean():.1%}. That does not carry over to "
            f"{where}, or too few rows are scored to show it.",
            "Check that the scored rows are like those that the model trains on, and that each "
            "class has enough of both.",
        )
    if not study.is_real.all():
        return Guessing(
            f"{_NO_SIGNAL} Or the made-up rows hide it, as a model may learn only to know those.",
            "Drop the made-up rows, which samples.csv marks, and run again.",
        )
    units = name_units(study.plan)
    if study.has_too_few_units:
        return Guessing(
            f"That may only be because the rows come in few {units}.",
            f"Collect rows from more {units}. More rows from the same ones would show little.",
        )
    if study.plan.trial and study.plan.trial.is_clear:
        return Guessing(
            f"What the features say does not carry over to new {units}.",
            f"Look for features that hold in new {units} too.",
            wants_features=True,
        )
    return Guessing(
        _NO_SIGNAL,
        "Check that the labels belong to these rows. Then look for better features.",
        wants_features=True,
    )


def _blame_the_model(study: Study) -> Guessing:
    is_far_behind = study.lead_over_forecast <= -WIDE_LEAD
    advice = "Give the model's probabilities and not its labels, so that thresholds can be tried."
    if study.outcome.is_graded or is_far_behind:
        advice = study.predictor.guessing_hint
    evidence = ", by the forecast, but too weakly for the likeliest class to show it"
    if is_far_behind:
        recall = study.subject.forecast.recall.mean()
        evidence = f": the forecast's mean accuracy on the same rows is {recall:.1%}"
    return Guessing(f"The features do tell the classes apart{evidence}. {advice}", advice)
