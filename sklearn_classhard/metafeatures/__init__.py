"""Describe whole data sets by fixed columns, to compare them or to learn from them."""

from ._transformer import MetaFeatures

__all__ = ["MetaFeatures"]
