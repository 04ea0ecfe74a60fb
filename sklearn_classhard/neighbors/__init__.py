"""The exact distances, search and graphs that every measure shares."""

from ._distances import METRICS, Distance
from ._local_sets import LocalSets
from ._neighborhoods import Neighborhoods, share_places
from ._pairs import AllPairs
from ._points import LabelledPoints
from ._radius_graph import RadiusGraph
from ._search import NeighborSearch, make_distance
from ._spanning_tree import SpanningTree

__all__ = [
    "METRICS",
    "AllPairs",
    "Distance",
    "LabelledPoints",
    "LocalSets",
    "NeighborSearch",
    "Neighborhoods",
    "RadiusGraph",
    "SpanningTree",
    "make_distance",
    "share_places",
]
