"""Read a folder that has a sub-folder of images for each class."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image, ImageOps

from .._parallel import thread_map
from .._progress import progress_bar
from .._validation import quote
from ._source import Source, count

MOST_IMAGES = 200_000
LARGEST_SIDE = 48

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_SPLITS = ("train", "test", "val", "dev", "pred")
_UNREADABLE = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)


def read_folder(folder: Path) -> Source:
    """Read the images in the order of their paths, and bring them to one size."""
    entries = sorted(folder.iterdir())
    classes = [path for path in entries if path.is_dir() and not _is_hidden(path.name)]
    # The folder of one class may be named "test", but holds images rather than more folders.
    splits = [path for path in classes if any(word in path.name.lower() for word in _SPLITS)]
    if len(splits) == len(classes) > 0 and any(
        p.is_dir() for each in splits for p in each.iterdir()
    ):
        raise ValueError(f"{folder} holds splits, not classes. Name one, such as {classes[-1]}.")
    found = [path for each in classes for path in sorted(each.rglob("*")) if path.is_file()]
    paths = [path for path in found if not any(map(_is_hidden, path.relative_to(folder).parts))]
    if len(paths) > MOST_IMAGES:
        raise ValueError(f"{folder} has {len(paths):,} files; the limit is {MOST_IMAGES:,}.")

    sizes = Counter(size for size in thread_map(_size, paths) if size)
    if not sizes:
        raise ValueError(f"{folder} needs a sub-folder of images for each class, and has none.")
    usual = max(sorted(sizes), key=sizes.__getitem__)
    shrink = min(1, LARGEST_SIDE / np.sqrt(usual[0] * usual[1]))
    size = max(1, round(usual[0] * shrink)), max(1, round(usual[1] * shrink))
    with progress_bar(len(paths), "Reading images") as bar:
        images = thread_map(lambda path: (_pixels(path, size), bar.update())[0], paths)

    files = [
        p.relative_to(folder) for p, image in zip(paths, images, strict=True) if image is not None
    ]
    if not files:
        raise ValueError(f"Every image in {folder} is damaged.")
    X, notes = _stack([image for image in images if image is not None]), []
    if strays := sorted(
        {*found, *filter(Path.is_file, entries)} - {folder / file for file in files}
    ):
        names = quote([path.relative_to(folder).as_posix() for path in strays], 3)
        notes.append(f"Skipped {count(len(strays), 'file')}, not an image of a class: {names}.")
    if empty := sorted({path.name for path in classes} - {file.parts[0] for file in files}):
        notes.append(f"Skipped {count(len(empty), 'folder')} without images: {quote(empty, 3)}.")
    if set(sizes) != {size}:
        notes.append(f"Brought the images to {size[0]} x {size[1]} pixels.")
    is_grey = (X[..., 0] == X[..., 1]).all() and (X[..., 0] == X[..., 2]).all()
    rows = pd.DataFrame({"file": [file.as_posix() for file in files]})
    labels = np.array([file.parts[0] for file in files], object)
    return Source(
        folder.resolve().name, X[..., 0].copy() if is_grey else X, labels, rows, len(X), notes=notes
    )


def _stack(images: list[NDArray[Any]]) -> NDArray[np.uint8]:
    """Join colour images and deep grey ones, which are scaled together to 8 bits."""
    deep = [image for image in images if image.ndim == 2]
    low = min((min(0, image.min()) for image in deep), default=0)
    scale = 255 / (max((image.max() for image in deep), default=0) - low or 1)
    stack = np.empty((len(images), *images[0].shape[:2], 3), np.uint8)
    for place, image in zip(stack, images, strict=True):
        place[:] = image if image.ndim == 3 else np.round((image[..., None] - low) * scale)
    return stack


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _size(path: Path) -> tuple[int, int] | None:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            return image.size
    except _UNREADABLE:
        return None


def _pixels(path: Path, size: tuple[int, int]) -> NDArray[Any] | None:
    try:
        with Image.open(path, formats=_FORMATS) as stored:
            stored.draft(None, (2 * max(size), 2 * max(size)))
            image = ImageOps.exif_transpose(stored)
        if image.mode.startswith(("I", "F")):  # converting would clip these at 255
            deep = Image.fromarray(np.nan_to_num(np.asarray(image, np.float32)))
            return np.asarray(deep.resize(size, Image.Resampling.BILINEAR))
        if image.has_transparency_data:
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            )
        return np.asarray(image.convert("RGB").resize(size, Image.Resampling.BILINEAR))
    except _UNREADABLE:
        return None
