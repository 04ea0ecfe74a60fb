"""Find images that are flipped, turned or cropped versions of each other, as augmenting makes them.

Each image is laid over the few of its class that are most like it in any pose, and their fine
detail is compared. Look-alikes share an outline, but only versions of one image share the detail.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from .._utils import Floats, Ints, kernel, row_blocks, thread_map
from ._blocks import link
from ._near_copies import find_neighbors
from ._similarities import as_channels_last

_SIDE, _COARSE_SIDE = 32, 16
_SMALLEST_SIDE = 16  # smaller images have no detail beside their outline
# Only a disc is compared, since turning and cropping replace the corners.
_RADIUS = 0.7
_N_ALIGNED, _N_SCREENED = 6, 64
_MOST_STEPS, _SMALLEST_STEP = 12, 0.003
_LARGEST_RATIO = 0.5  # of the distance of a version to the usual one of a distinct neighbour
_MISS_RATIO = 1.35  # a pair that is up to this much further apart than a limit just misses it
_HITS_PER_MISS = 5
# Two versions may have been tilted in opposite ways, further than an alignment can follow.
_TILTS = (0, -18, 18)
# The four quarter turns and their mirror images, each with those tilts. The first changes nothing.
_POSES = np.array(
    [
        [[np.cos(angle), -np.sin(angle) * mirror, 0], [np.sin(angle), np.cos(angle) * mirror, 0]]
        for mirror in (1, -1)
        for turn in (0, 90, 180, 270)
        for angle in np.radians(np.add(turn, _TILTS))
    ]
)
# Two versions may also show different parts of the image. The first window is the whole.
_SHIFTS, _ZOOMS = (0, -0.2, 0.2), (1, 0.85, 1.18)
_WINDOWS = np.array(
    [
        [[zoom, 0, down], [0, zoom, across]]
        for zoom, down, across in product(_ZOOMS, _SHIFTS, _SHIFTS)
    ]
)


def find_posed_copies(images: NDArray[np.number], rows: Ints, codes: Ints) -> Ints:
    """Return a number for each of some distinct images, which only versions of one image share.

    Versions must have the same label. Where a pose changes the label, as it makes a 6 of a 9, it
    makes another image.
    """
    images = as_channels_last(images)
    if min(images.shape[1:3]) < _SMALLEST_SIDE:
        return np.arange(len(rows))

    def search(members: Ints) -> Ints:
        return members[_pair_versions(images, rows[members])]

    shuffled = np.random.default_rng(0).permutation(len(rows))
    classes = [shuffled[codes[shuffled] == code] for code in np.flatnonzero(np.bincount(codes) > 2)]
    pairs = np.concatenate([np.empty((0, 2), np.int64), *thread_map(search, classes)])
    return link(len(rows), pairs[:, 0], pairs[:, 1])


def _pair_versions(images: NDArray[np.number], rows: Ints) -> Ints:
    """Return pairs of places in `rows`, which are of one class and in a random order."""
    blocks = row_blocks(len(rows), 2**19 // images[0].size)
    parts = [_describe(images[rows[block]]) for block in blocks]
    coarse, detail, sketch = map(np.concatenate, zip(*parts, strict=True))
    neighbors = find_neighbors(sketch)[0]
    # Augmenting makes many versions, so a class is left alone if its first images have none.
    if len(rows) > 2 * _N_SCREENED:
        _, distances = _compare_images(coarse, detail, neighbors[:_N_SCREENED])
        if _choose_limit(distances) < 0:
            return np.empty((0, 2), np.int64)
    others, distances = _compare_images(coarse, detail, neighbors)
    own, places = np.nonzero(distances <= _choose_limit(distances))
    return np.column_stack([own, others[own, places]])


def _choose_limit(distances: Floats) -> float:
    """Return the distance that most pairs are within and fewest just miss, or -1 if none is.

    Distinct images that match by chance, as handwritten ones do, are outnumbered by near misses.
    The last column of `distances` shows how far apart distinct neighbours are.
    """
    ascending = np.sort(distances, axis=None)
    limits = ascending[ascending < _LARGEST_RATIO * np.median(distances[:, -1])]
    n_hits = np.arange(1, len(limits) + 1)
    n_misses = np.searchsorted(ascending, _MISS_RATIO * limits, side="right") - n_hits
    margins = n_hits - _HITS_PER_MISS * n_misses
    return float(limits[margins.argmax()]) if (margins > 0).any() else -1.0


def _compare_images(coarse: Floats, detail: Floats, neighbors: Ints) -> tuple[Ints, Floats]:
    """Return a few `neighbors` of each of the first images, and how unlike their detail is."""
    others, warps = _shortlist(coarse, neighbors)
    distances = _align(coarse, detail, others, warps, _disc(_COARSE_SIDE), _disc(_SIDE))
    # A version in a second, worse pose must not count as a near miss.
    is_same = others[:, :-1, None] == others[:, None, :]
    is_worse = distances[:, :-1, None] > distances[:, None, :]
    distances[:, :-1][(is_same & is_worse).any(axis=2)] = np.inf
    return others, distances


def _describe(images: NDArray[np.number]) -> tuple[Floats, Floats, Floats]:
    """Return blurred thumbnails, their fine detail, and a sketch that a pose hardly changes."""
    pixels = np.nan_to_num(images.astype(np.float32), posinf=0, neginf=0)
    channels = np.moveaxis(pixels, -1, 1)
    grey = channels.mean(axis=1)
    detail = _resample(grey, _SIDE, blur=0.8) - _resample(grey, _SIDE, blur=1.6)
    # Faint texture then counts nearly as much as a strong outline.
    strength = _resample(np.abs(detail), _SIDE, blur=1.5)
    detail /= strength + 0.1 * strength.mean(axis=(1, 2), keepdims=True) + 1e-30
    small = _resample(channels, _COARSE_SIDE, blur=0.6)
    small_grey = small.mean(axis=1, keepdims=True)

    # The shades and tints of a disc do not depend on where in it they lie.
    layers = np.concatenate([small_grey, 3 * (small - small_grey)], axis=1)
    sketch = []
    for radius in (_RADIUS / 2, _RADIUS):
        down, across = _disc(_COARSE_SIDE, radius).T
        shades = np.sort(layers[:, :, down, across], axis=2)
        sketch.append(shades[:, :, np.linspace(1, len(down) - 2, 7).astype(int)])
    coarse = _resample(grey, _COARSE_SIDE, blur=0.8)
    return coarse, detail, np.concatenate(sketch, axis=2).reshape(len(images), -1)


def _resample(images: Floats, side: int, *, blur: float) -> Floats:
    """Bring the last two axes to a square, with a Gaussian blur of `blur` new pixels."""

    def weights(length: int) -> Floats:
        places = (np.arange(length) + 0.5) * side / length - 0.5
        width = blur * max(1, side / length)
        bells = np.exp(-0.5 * ((np.arange(side)[:, None] - places) / width) ** 2)
        # Tiny weights would be slow to multiply.
        bells[bells < 1e-6] = 0
        return (bells / bells.sum(axis=1, keepdims=True)).astype(np.float32)

    return weights(images.shape[-2]) @ images @ weights(images.shape[-1]).T


def _disc(side: int, radius: float = _RADIUS) -> Ints:
    """Return the row and column of each pixel within a share of the way from middle to edge."""
    offsets = np.arange(side) - (side - 1) / 2
    return np.argwhere(np.hypot(offsets[:, None], offsets) < radius * side / 2)


def _shortlist(coarse: Floats, neighbors: Ints) -> tuple[Ints, Floats]:
    """Return the neighbours that fit each image best, then the worst one, and a warp of each."""
    fits, windows = _correlate_poses(coarse, neighbors, _POSES, _WINDOWS, _disc(_COARSE_SIDE))
    # A symmetric outline fits in two poses, so a neighbour may be listed twice.
    by_tilt = fits.reshape(len(fits), -1, len(_TILTS))
    best = np.argsort(-by_tilt.max(axis=2), axis=1, kind="stable")[:, :_N_ALIGNED]
    best = best * len(_TILTS) + np.take_along_axis(by_tilt.argmax(axis=2), best, axis=1)
    best_places, best_poses = np.divmod(best, len(_POSES))
    rows = np.arange(len(fits))[:, None]
    worst_place = fits.max(axis=2).argmin(axis=1, keepdims=True)
    places = np.hstack([best_places, worst_place])
    poses = np.hstack([best_poses, fits[rows, worst_place].argmax(axis=2)])

    # The neighbour is warped to fit the whole image, so the window is undone before the pose.
    chosen = _WINDOWS[windows[rows, places, poses]]
    turns = _POSES[poses][..., :2] / chosen[..., :1, :1]
    return neighbors[rows, places], np.concatenate([turns, -turns @ chosen[..., 2:]], axis=-1)


@kernel()
def _correlate_poses(
    coarse: Floats, neighbors: Ints, poses: Floats, windows: Floats, disc: Ints
) -> tuple[Floats, Ints]:
    """Return how well each neighbour in each pose fits a window of each image, and which one."""
    posed = np.empty((len(coarse), len(poses), len(disc)), np.float32)
    for row in range(len(coarse)):
        for pose in range(len(poses)):
            posed[row, pose] = _read_disc(coarse[row], disc, poses[pose])
    fits = np.empty((len(neighbors), neighbors.shape[1], len(poses)))
    best_windows = np.empty(fits.shape, np.int64)
    parts = np.empty((len(disc), len(windows)), np.float32)
    for row in range(len(neighbors)):
        for window in range(len(windows)):
            parts[:, window] = _read_disc(coarse[row], disc, windows[window])
        for place, other in enumerate(neighbors[row]):
            for pose, by_window in enumerate(posed[other] @ parts):
                best = best_windows[row, place, pose] = by_window.argmax()
                fits[row, place, pose] = by_window[best]
    return fits, best_windows


@kernel()
def _align(
    coarse: Floats,
    detail: Floats,
    others: Ints,
    warps: Floats,
    coarse_disc: Ints,
    fine_disc: Ints,
) -> Floats:
    """Warp each image's others to fit its thumbnail, and return the distances of their detail.

    The warps are found by inverse compositional alignment (Baker and Matthews, IJCV 2004).
    """
    distances = np.empty(others.shape)
    for row in range(len(others)):
        target = _read_disc(coarse[row], coarse_disc, _POSES[0])
        own_detail = _read_disc(detail[row], fine_disc, _POSES[0])
        solver = _make_solver(coarse[row], coarse_disc)
        for place, other in enumerate(others[row]):
            warp = warps[row, place].copy()
            for _ in range(_MOST_STEPS):
                step = solver @ (_read_disc(coarse[other], coarse_disc, warp) - target)
                warp -= warp[:, :2].copy() @ step.reshape(2, 3)
                if np.abs(step).max() < _SMALLEST_STEP:
                    break
            misfit = _read_disc(detail[other], fine_disc, warp) - own_detail
            distances[row, place] = np.sqrt(np.sum(misfit**2))
    return distances


@kernel()
def _make_solver(image: Floats, disc: Ints) -> Floats:
    """Return the matrix that turns a small change in a disc into the warp that explains it."""
    half = len(image) / 2
    effects, values = np.empty((6, len(disc))), np.empty(len(disc))
    for i in range(len(disc)):
        y, x = disc[i]
        values[i] = image[y, x]
        slopes = (image[y + 1, x] - image[y - 1, x]) / 2, (image[y, x + 1] - image[y, x - 1]) / 2
        for axis, slope in enumerate(slopes):
            effects[3 * axis, i] = slope * (y + 0.5 - half)
            effects[3 * axis + 1, i] = slope * (x + 0.5 - half)
            effects[3 * axis + 2, i] = slope * half
    if values.min() == values.max():
        return np.zeros_like(effects)
    effects /= values.std() * np.sqrt(len(disc))
    # The damping keeps the step small in a direction in which the image hardly varies.
    damping = 0.01 + 1e-9 * np.sum(effects**2)
    return np.linalg.inv(effects @ effects.T + damping * np.eye(6)) @ effects


@kernel(fastmath={"reassoc", "contract"})
def _read_disc(image: Floats, disc: Ints, warp: Floats) -> Floats:
    """Return a disc of an image under an affine warp, with a mean of 0 and a length of 1."""
    half, last = len(image) / 2, len(image) - 1.001
    values = np.empty(len(disc))
    for i in range(len(disc)):
        down, across = disc[i, 0] + 0.5 - half, disc[i, 1] + 0.5 - half
        y = warp[0, 0] * down + warp[0, 1] * across + (warp[0, 2] + 1) * half - 0.5
        x = warp[1, 0] * down + warp[1, 1] * across + (warp[1, 2] + 1) * half - 0.5
        if not abs(y) + abs(x) < 1e6:  # an alignment that ran away
            y = x = 0.0
        y, x = min(max(y, 0.0), last), min(max(x, 0.0), last)
        top, left = int(y), int(x)
        share = x - left
        upper = (1 - share) * image[top, left] + share * image[top, left + 1]
        lower = (1 - share) * image[top + 1, left] + share * image[top + 1, left + 1]
        values[i] = upper + (y - top) * (lower - upper)
    values -= values.mean()
    return values / (np.sqrt(np.sum(values**2)) + 1e-30)
