"""How the rows of a table, images and texts are compared when copies are sought."""

from itertools import chain
from math import ceil
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import fft, ndimage, sparse
from sklearn.preprocessing import normalize

from .._utils import Floats, Ints, Matrix, Rows, kernel, row_blocks, thread_map
from ._images import has_channels_last, is_image_stack
from ._rows import as_numbers
from ._text import check_texts, split_words
from ._validation import take_rows

SKETCH_WIDTH = 64
_SAMPLE_ROWS = 2000
_THUMBNAIL_SIDE = 32
_FREQUENCIES = 8
_SKETCHED_TERMS = 2**12


class Similarity(Protocol):
    """How the distinct rows of one kind of data are compared."""

    sketch: Floats  # a few coordinates a row, in which near-copies are near
    largest_ratio: float  # of a near-copy's distance to that of the nearest distinct row

    def refine(self, neighbors: Ints, distances: Floats) -> Floats:
        """Return the distance from each row to its neighbours, given that in the sketch."""

    def count_freedoms(self, first: Ints, second: Ints) -> Floats:
        """Return in how many ways each pair of rows could have been a little further apart."""


def make_similarity(X: Rows, rows: Ints) -> Similarity:
    """Return the way to compare some rows that suits their kind."""
    if X.ndim == 1:
        return TextSimilarity([split_words(text) for text in check_texts(X[rows])])
    return (ImageSimilarity if is_image_stack(X) else TableSimilarity)(X, rows)


class TextSimilarity:
    """The share of two texts' words and pairs of words that only one has: the Jaccard distance."""

    largest_ratio = 0.15

    def __init__(self, texts: list[list[str]]) -> None:
        self.terms = _mark_terms(texts)
        self.sizes = np.diff(self.terms.indptr)
        # Terms that share a column blur the sketch a little, and keep its projection small.
        folded = sparse.csr_array(
            (self._weigh_terms(), self.terms.indices % _SKETCHED_TERMS, self.terms.indptr),
            (len(texts), _SKETCHED_TERMS),
        )
        self.sketch = normalize(folded @ _projection(_SKETCHED_TERMS))

    def refine(self, neighbors: Ints, distances: Floats) -> Floats:
        """Count the terms that each text shares with its neighbours."""
        shared = self.count_shared_with(neighbors)
        together = self.sizes[:, None] + self.sizes[neighbors] - shared
        return (together - shared).clip(min=0.5) / together.clip(min=1)

    def count_freedoms(self, first: Ints, second: Ints) -> Floats:
        """Count the shared terms, each of which could have been another."""
        return (self.terms[first] * self.terms[second]).sum(axis=1)

    def measure(self, rows: Ints, partners: Ints) -> Floats:
        """Return the cosine distance of some rows to each list of partners, by their rare terms."""
        terms = self.terms
        weighted = sparse.csr_array((self._weigh_terms(), terms.indices, terms.indptr), terms.shape)
        weighted = normalize(weighted)
        return 1 - np.array([(weighted[rows] * weighted[each]).sum(axis=1) for each in partners])

    def count_shared_with(self, neighbors: Ints) -> Floats:
        """Count the terms that each text shares with each of its neighbours."""
        return np.column_stack(
            [(self.terms * self.terms[each]).sum(axis=1) for each in neighbors.T]
        )

    def _weigh_terms(self) -> Floats:
        """Return each used term's rarity. A byline that many texts have must not join them."""
        n_texts = np.bincount(self.terms.indices)[self.terms.indices]
        return np.log((1 + len(self.sizes)) / n_texts)


def _mark_terms(texts: list[list[str]]) -> sparse.csr_array:
    """Return a column for each word and pair of words, which is 1 in the texts that have it."""
    rows = np.repeat(np.arange(len(texts)), [len(words) for words in texts])
    words, vocabulary = pd.factorize(np.array(list(chain.from_iterable(texts)), object))
    is_pair = rows[:-1] == rows[1:]
    pairs = pd.factorize((words[:-1] * len(vocabulary) + words[1:])[is_pair])[0]
    places = np.r_[rows, rows[1:][is_pair]], np.r_[words, len(vocabulary) + pairs]
    shape = len(texts), len(vocabulary) + len(pairs) + 1
    marks = sparse.csr_array((np.ones(len(places[0]), np.float32), places), shape)
    marks.data[:] = 1
    return marks


class TableSimilarity:
    """Euclidean distance, with each column in units of its own spread."""

    largest_ratio = 0.25

    def __init__(self, X: Rows, rows: Ints) -> None:
        self.rows, self.numbers = rows, as_numbers(X)
        if sparse.issparse(self.numbers):
            self.sketch = project_sparse(self.numbers[rows], rescale=True)
            return
        some = rows[:: ceil(len(rows) / _SAMPLE_ROWS)]
        sample = _finite(self.numbers[some])
        is_category = find_categories(take_rows(X, some))
        n_values = 1 + np.count_nonzero(np.diff(np.sort(sample, axis=0), axis=0), axis=0)
        self.is_continuous = (n_values > len(some) / 2) & ~is_category
        self.counts = np.flatnonzero((n_values > 2) & ~self.is_continuous & ~is_category)
        self.count_steps = _find_count_steps(sample[:, self.counts])
        center, spread = _center_and_spread(sample, self.is_continuous)

        def standardize(block: slice) -> Floats:
            cells = _finite(self.numbers[rows[block]])
            # The hyperbolic sine keeps one wild value from drowning the other columns.
            scores = np.nan_to_num(np.arcsinh((cells - center) / (3 * spread)) * 3, nan=np.pi)
            # A category is a hash here. Its sines put any two categories about equally far apart.
            angles = cells[:, is_category, None] * 1e3 * np.sqrt([2, 3, 5, 7, 11, 13])
            return np.c_[scores[:, ~is_category], np.sin(angles).reshape(len(cells), -1) / 2]

        width = standardize(slice(1)).shape[1]
        projection = _projection(width)
        blocks = row_blocks(len(rows), 2**18 // width)
        self.sketch = np.concatenate(thread_map(lambda b: standardize(b) @ projection, blocks))

    def refine(self, neighbors: Ints, distances: Floats) -> Floats:
        """Return the distances in the sketch, which are close enough."""
        return distances

    def count_freedoms(self, first: Ints, second: Ints) -> Floats:
        """Count the columns that differ, and those in which rows are never equal by chance."""
        counts = np.empty(len(first))
        for block in row_blocks(len(first), 2**20 // self.numbers.shape[1]):
            a, b = (self.numbers[self.rows[side[block]]] for side in (first, second))
            if sparse.issparse(a):
                counts[block] = np.diff((a - b).indptr)
            else:
                differs = (a != b) & ((a == a) | (b == b))
                counts[block] = np.sum(differs | self.is_continuous, axis=1)
                counts[block] -= self._count_ties(a, b)
        return counts.clip(min=0)

    def _count_ties(self, first: Matrix, second: Matrix) -> Ints:
        """Count the freedoms that each pair of rows may only seem to have, beside a count.

        One column may follow from another, as a total does from a price and the months. And the
        months are bound to be near in some rows. Only jitter moves a count by less than a step.
        """
        changes = np.abs(_finite(first[:, self.counts]) - _finite(second[:, self.counts]))
        is_changed = changes > 0
        is_jittered = np.any(is_changed & (changes < 0.99 * self.count_steps), axis=1)
        return np.where(is_jittered | (len(self.counts) == 0), 0, 1 + is_changed.any(axis=1))


class ImageSimilarity:
    """The distance between slightly blurred thumbnails, under the small shift that suits best."""

    largest_ratio = 0.35

    def __init__(self, images: NDArray[np.number], rows: Ints) -> None:
        images = as_channels_last(images)
        blocks = row_blocks(len(rows), 2**19 // images[0].size)
        parts = thread_map(lambda block: _describe_images(images[rows[block]]), blocks)
        self.grey, self.colors, self.sketch = map(np.concatenate, zip(*parts, strict=True))
        self.reach = min(3, min(self.grey.shape[1:]) // 8)

    def refine(self, neighbors: Ints, distances: Floats) -> Floats:
        """Compare the middle of each neighbour with each window of that size in the image."""

        def compare(block: slice) -> Floats:
            others = neighbors[block]
            grey = _compare_windows(self.grey[block], self.grey, others, self.reach)
            color = np.mean((self.colors[others] - self.colors[block, None]) ** 2, axis=2)
            return np.sqrt(grey + color)

        return np.concatenate(thread_map(compare, row_blocks(len(neighbors), 256)))

    def count_freedoms(self, first: Ints, second: Ints) -> Floats:
        """Count the pixels."""
        return np.full(len(first), float(self.grey[0].size))


@kernel(error_model="numpy")
def _compare_windows(own: Floats, images: Floats, neighbors: Ints, reach: int) -> Floats:
    """Return the mean squared misfit of each neighbour's middle in its best window of an image."""
    _, height, width = images.shape
    n_neighbors, n_shifts = neighbors.shape[1], 2 * reach + 1
    # A window is a stretch of the flat image, in which a mask hides the pixels beside it.
    mask = np.zeros((height - 2 * reach, width), np.float32)
    mask[:, : width - 2 * reach] = 1
    mask = mask.ravel()[: mask.size - 2 * reach]
    n_pixels = mask.sum()
    middles = np.empty((n_neighbors, len(mask)), np.float32)
    windows = np.empty((n_shifts**2, len(mask)), np.float32)
    levels, squares = np.empty((2, len(middles)))
    own_levels, own_squares = np.empty((2, len(windows)))
    misfits = np.full(neighbors.shape, np.inf)
    for row in range(len(own)):
        for j, other in enumerate(neighbors[row]):
            pixels = images[other].ravel()[reach * width + reach :]
            levels[j], squares[j] = _center(pixels, mask, n_pixels, middles[j])
        for i in range(len(windows)):
            pixels = own[row].ravel()[i // n_shifts * width + i % n_shifts :]
            own_levels[i], own_squares[i] = _center(pixels, mask, n_pixels, windows[i])
        products = windows @ middles.T
        for i in range(len(windows)):
            for j in range(n_neighbors):
                # A copy may have a little more or less contrast. Brightness counts only in part.
                gain = min(max(products[i, j] / max(own_squares[i], 1e-30), 0.8), 1.25)
                misfit = squares[j] / gain - 2 * products[i, j] + gain * own_squares[i]
                # The small term keeps round-off from passing for a gap.
                misfit = (max(misfit, 0) + 1e-5 * squares[j]) / n_pixels
                brightness = (levels[j] - own_levels[i]) / 5
                misfits[row, j] = min(misfits[row, j], misfit + brightness**2)
    return misfits


@kernel(fastmath={"reassoc", "contract"}, error_model="numpy")
def _center(pixels: Floats, mask: Floats, n_pixels: float, out: Floats) -> tuple[float, float]:
    """Write the pixels under a mask, less their mean. Return that mean and their sum of squares."""
    level = square = np.float32(0)
    for i in range(len(mask)):
        level += mask[i] * pixels[i]
    level /= n_pixels
    for i in range(len(mask)):
        out[i] = mask[i] * (pixels[i] - level)
        square += out[i] * out[i]
    return float(level), float(square)


def as_channels_last(images: NDArray[np.number]) -> NDArray[np.number]:
    """Return images with the axes image, height, width and channel."""
    if images.ndim != 4:
        return images.reshape(len(images), images.shape[1], -1, 1)
    return images if has_channels_last(images.shape[1:]) else np.moveaxis(images, 1, -1)


def split_channels(images: NDArray[np.number]) -> Floats:
    """Return finite float32 pixels with the channels first, given them last."""
    channels = np.moveaxis(images, -1, 1).astype(np.float32, order="C")
    if images.dtype.kind in "bui":
        return channels
    return np.nan_to_num(channels, copy=False, posinf=0, neginf=0)


def _describe_images(images: NDArray[np.number]) -> tuple[Floats, Floats, Floats]:
    """Return grey thumbnails, coarse colours, and a sketch that a small shift hardly changes."""
    channels = split_channels(images)
    if max(channels.shape[2:]) > _THUMBNAIL_SIDE:
        channels = _shrink(channels, _THUMBNAIL_SIDE)
    grey = channels.mean(axis=1)
    colors = _shrink(channels - grey[:, None], 4).reshape(len(images), -1)
    height, width = grey.shape[1:]
    grey = _blur_matrix(height) @ grey @ _blur_matrix(width).T

    # The amplitudes of the frequencies do not depend on where a pattern lies. The taper keeps out
    # the edges, which a shift replaces.
    taper = np.outer(*(np.hanning(side + 2)[1:-1] ** 0.5 for side in (height, width)))
    level = grey.mean(axis=(1, 2), keepdims=True)
    across = fft.rfft((grey - level) * taper.astype(np.float32))[..., :_FREQUENCIES]
    is_low = np.abs(fft.fftfreq(height, 1 / height)) < _FREQUENCIES
    low = np.abs(fft.fft(across, axis=1)[:, is_low]).reshape(len(images), -1)
    tints = np.abs(channels.mean(axis=(2, 3))) * np.sqrt(taper.size)
    sketch = np.sqrt(np.c_[low, tints])
    return grey, colors, sketch


def _blur_matrix(side: int) -> Floats:
    """Return the matrix that blurs a column slightly. On thumbnails it is faster than a filter."""
    return ndimage.gaussian_filter1d(np.eye(side, dtype=np.float32), 0.7, axis=0, mode="nearest")


def _shrink(channels: Floats, side: int) -> Floats:
    """Average the last two axes down to at most `side` cells each."""

    def weights(length: int) -> Floats:
        cells = np.arange(length) * min(side, length) // length
        is_inside = np.arange(cells.max() + 1)[:, None] == cells
        return (is_inside / is_inside.sum(axis=1, keepdims=True)).astype(np.float32)

    return weights(channels.shape[-2]) @ channels @ weights(channels.shape[-1]).T


def _find_count_steps(sample: Floats) -> Floats:
    """Return the smallest difference in each column between values that repeat."""
    steps = np.zeros(sample.shape[1])
    for column, ascending in enumerate(np.sort(sample, axis=0).T):
        repeated = np.unique(ascending[1:][ascending[1:] == ascending[:-1]])
        steps[column] = np.diff(repeated).min() if len(repeated) > 1 else 0
    return steps


def _finite(cells: NDArray[np.number]) -> Floats:
    cells = cells.astype(np.float64)
    cells[np.isinf(cells)] = np.nan
    return cells


def find_categories(X: Rows) -> NDArray[np.bool_]:
    """Mark the columns of a dense table that hold no numbers."""
    if isinstance(X, np.ndarray) and X.dtype.kind in "buif":
        return np.zeros(X.shape[1], bool)
    kinds = pd.DataFrame(X).infer_objects().dtypes
    return ~kinds.map(pd.api.types.is_numeric_dtype).to_numpy(bool)


def _center_and_spread(sample: Floats, is_continuous: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    table = pd.DataFrame(sample)
    low, center, high = table.quantile([0.02, 0.5, 0.98]).fillna(0).to_numpy()
    spread = np.where(high > low, high - low, (table.max() - table.min()).fillna(0)) / 4
    if is_continuous.any():
        # A constant column with jitter added holds nothing but jitter, which must stay small.
        spread = np.maximum(spread, is_continuous * np.median(spread[is_continuous]) / 10)
    return center, np.where(spread > 0, spread, np.where(center == 0, 1, np.abs(center)))


def _projection(width: int) -> Floats:
    """Return a matrix that brings rows to the sketch's width, and about keeps their distances."""
    if width <= SKETCH_WIDTH:
        return np.eye(width)
    return np.random.default_rng(0).normal(size=(width, SKETCH_WIDTH))


def project_sparse(rows: Matrix, *, rescale: bool = False) -> Floats:
    """Bring sparse rows to the sketch's width. `rescale` gives all columns the same size first."""
    used, columns = np.unique(rows.indices, return_inverse=True)
    compact = sparse.csr_array(
        (np.nan_to_num(rows.data, posinf=0, neginf=0), columns, rows.indptr),
        (rows.shape[0], max(1, len(used))),
    )
    projection = _projection(compact.shape[1])
    if rescale:
        sizes = abs(compact).max(axis=0).toarray().ravel()
        projection /= np.where(sizes > 0, sizes, 1)[:, None]
    return compact @ projection
