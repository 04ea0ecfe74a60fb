"""Write a result's files whole or not at all, and never over someone else's."""

import json
import os
import shutil
from collections.abc import Collection, Mapping
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .. import __version__

FORMAT = 1
SUMMARY = "summary.json"
_MARK = "sklearn_classhard_result"


def check_folder(folder: Path, names: Collection[str]) -> None:
    """Raise unless files of these names can be written without losing anyone's work.

    A file may be replaced if the folder's summary lists it, and it has not changed since.
    """
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise NotADirectoryError(f"{existing} is a file, so {folder} cannot be the output folder.")
    if not os.access(existing, os.W_OK):
        raise PermissionError(f"There is no permission to write in {existing}.")
    ours = _read_digests(folder / SUMMARY)
    if ours and set(ours) != set(names):
        raise FileExistsError(f"{folder} holds another command's result. Choose another folder.")
    for path in (folder / name for name in (*names, SUMMARY)):
        if not os.path.lexists(path) or (path.name == SUMMARY and ours):
            continue
        if (
            path.is_symlink()
            or not path.is_file()
            or _digest(path.read_bytes()) != ours.get(path.name)
        ):
            raise FileExistsError(
                f"{path} was not written by this command, or was changed since. Move it, or "
                "choose another folder."
            )


def write_folder(folder: Path, files: Mapping[str, str], summary: Mapping[str, Any]) -> None:
    """Write these texts, and a summary that lists them."""
    check_folder(folder, files)
    contents = {name: text.encode(errors="replace") for name, text in files.items()}
    digests = {name: _digest(content) for name, content in contents.items()}
    header = {_MARK: FORMAT, "version": __version__}
    contents[SUMMARY] = json.dumps({**header, **summary, "files": digests}, indent=2).encode()

    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    with TemporaryDirectory(prefix=".classhard-", dir=existing) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        for name, content in contents.items():
            (new / name).write_bytes(content)
        if existing == folder:
            _replace_all(folder, new, old)
        else:
            folder.parent.mkdir(parents=True, exist_ok=True)
            new.rename(folder)


def _replace_all(folder: Path, new: Path, old: Path) -> None:
    old.mkdir()
    names, replaced = sorted(path.name for path in new.iterdir()), []
    for name in names:
        if (folder / name).exists():
            shutil.copy2(folder / name, old / name)
    try:
        for name in names:
            (new / name).replace(folder / name)
            replaced.append(name)
    except BaseException:  # such as a file that a spreadsheet program holds open
        for name in replaced:
            if (old / name).exists():
                (old / name).replace(folder / name)
            else:
                (folder / name).unlink()
        raise


def _read_digests(path: Path) -> dict[str, str]:
    try:
        summary = json.loads(path.read_bytes())
        version, digests = summary[_MARK], dict(summary["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}
    if version != FORMAT:
        raise FileExistsError(f"{path} has format {version!r}, and this release writes {FORMAT}.")
    return digests


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()
