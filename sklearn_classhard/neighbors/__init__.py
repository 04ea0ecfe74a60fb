"""The exact neighbour search that every measure shares."""

from ._distances import METRICS
from ._neighborhoods import Neighborhoods
from ._search import NeighborSearch

__all__ = ["METRICS", "NeighborSearch", "Neighborhoods"]
