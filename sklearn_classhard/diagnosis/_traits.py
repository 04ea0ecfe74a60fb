"""What can be said of a text or an image in plain words: its words, length, brightness and blur."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from .._data import Images
from .._utils import Floats, Ints, Marks, Matrix, quoted, row_blocks
from ..embedding import split_texts, words_and_pairs
from ._conditions import RuleColumn
from ._readable import Readable

_MOST_TERMS = 10_000
_PHRASES = {
    "length": {"<=": "that have at most {} characters", ">": "that have over {} characters"},
    "brightness": {
        "<=": "that are darker (brightness <= {})",
        ">": "that are brighter (brightness > {})",
    },
    "blur": {"<=": "that are sharper (blur <= {})", ">": "that are more blurred (blur > {})"},
}


class Words:
    """The words of each text, which is split only when it is first asked for."""

    def __init__(self, texts: NDArray[np.object_]) -> None:
        self.texts, self.spaced = texts, np.full(len(texts), None, object)

    def of(self, rows: Ints) -> NDArray[np.object_]:
        """Return the words of each row, with a space before and after every one."""
        new = rows[pd.isna(self.spaced[rows])]
        for block in row_blocks(len(new), 10_000):
            texts = split_texts(self.texts[new[block]])
            self.spaced[new[block]] = [f" {' '.join(words)} " for words in texts]
        return self.spaced[rows]

    def tabulate(self, rows: Ints, fewest: int) -> tuple[list["HasTerm"], Matrix]:
        """Return the words and phrases that some of these rows share, and which row has which."""
        counter = CountVectorizer(analyzer=lambda text: words_and_pairs(text.split()), binary=True)
        uses = counter.fit_transform(self.of(rows))
        terms, counts = counter.get_feature_names_out(), np.bincount(uses.indices)
        # A phrase is never commoner than its word, and comes after it, so the word wins a tie.
        kept = np.lexsort([np.array([" " in term for term in terms]), -counts])[:_MOST_TERMS]
        kept = kept[counts[kept] >= fewest]
        return [HasTerm(self, term) for term in terms[kept]], sparse.csr_array(uses[:, kept])


@dataclass(frozen=True)
class HasTerm:
    """The condition that a text has a word, or two words in a row."""

    words: Words
    term: str

    def holds(self, rows: Ints) -> Marks:
        """Test some rows."""
        spaced = f" {self.term} "
        return np.array([spaced in text for text in self.words.of(rows)], bool)

    @property
    def where(self) -> str:
        """The words that complete "the rows ..."."""
        return f"that have {self._name}"

    @property
    def _name(self) -> str:
        if self.term == "\u2205":  # what `split_texts` gives an empty text
            return "no words"
        return f"the {'phrase' if ' ' in self.term else 'word'} {quoted(self.term)}"

    def __str__(self) -> str:
        return f"text has {self._name}"


def describe_blanks(is_blank: Marks) -> list[RuleColumn]:
    """Return a column that sets any blank rows apart. They are no side of a class."""
    if not is_blank.any():
        return []
    column = pd.Series("blank", range(len(is_blank)), name="row").where(is_blank)
    phrases = {"=": "that are blank or filled in alike"}
    return [RuleColumn(column, is_feature=False, phrases=phrases)]


def measure_traits(readable: Readable) -> list[RuleColumn]:
    """Return the length of each text, or the brightness and the blur of each image."""
    traits: dict[str, Ints | Floats] = {}
    if readable.texts is not None:
        traits["length"] = np.fromiter(map(len, readable.texts), np.int64)
    if (images := readable.images) is not None and min(images.shape[1:3]) >= 3:
        blocks = row_blocks(len(images), max(1, 2**20 // images[0].size))
        measured = np.hstack([_measure_images(images[block]) for block in blocks])
        traits["brightness"], traits["blur"] = map(_round, measured)
    return [
        RuleColumn(pd.Series(values, name=name), is_feature=True, phrases=_PHRASES[name])
        for name, values in traits.items()
    ]


def _measure_images(images: Images) -> Floats:
    """Return each image's mean value, and its blur from 0 to 1.

    The blur is how well a step between two pixels foretells the next step, so neither brightness
    nor contrast changes it. Noise has 0.25, and an even slope or a blank image has 1.
    """
    colors = images[..., :3] if images.shape[-1] == 4 else images  # the fourth is opacity
    grey = colors.mean(axis=-1, dtype=np.float32)
    steps, bends = (
        sum(np.square(np.diff(grey, order, axis)).mean(axis=(1, 2)) for axis in (1, 2))
        for order in (1, 2)
    )
    roughness = np.divide(bends, 4 * steps, out=np.zeros(len(grey)), where=steps > 0)
    return np.array([grey.mean(axis=(1, 2)), 1 - np.minimum(roughness, 1)])


def _round(values: Floats) -> Floats:
    """Keep three digits of the values' range, so that a limit is short and is exactly as shown."""
    return np.round(values, 2 - int(np.floor(np.log10(np.ptp(values) or 1))))
