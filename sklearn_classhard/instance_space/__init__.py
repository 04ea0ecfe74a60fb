"""See where in a data set each learner works, and who the hard rows are."""

from ._hard_rows import describe_hard_rows
from ._space import InstanceSpace

__all__ = ["InstanceSpace", "describe_hard_rows"]
