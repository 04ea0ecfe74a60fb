"""Feature spaces that take PCA's place in a pipeline."""

from ._network import NetworkEmbedding
from ._patches import PatchEmbedding
from ._tables import TableSpace

__all__ = ["NetworkEmbedding", "PatchEmbedding", "TableSpace"]
