"""Why each class is hard, and what would help."""

from ._diagnosis import ClassDiagnosis

# isort: split
# The other packages of the library use these. They are not for users.
from ._actions import ANSWERS as ANSWERS
from ._calls import Calls as Calls
from ._causes import CAUSES as CAUSES
from ._curves import FEWEST_ROWS as FEWEST_ROWS
from ._evidence import name_slice as name_slice
from ._subject import FORECAST as FORECAST, USERS_MODEL as USERS_MODEL, Subject as Subject

__all__ = ["ClassDiagnosis"]
