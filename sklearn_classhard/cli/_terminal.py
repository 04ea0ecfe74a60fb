"""Print users' text as text."""

import re
import sys
from typing import TextIO


def printable(text: str, stream: TextIO) -> str:
    """Replace control characters, which a terminal would obey, and any that it cannot show."""
    encoding = stream.encoding or "utf-8"
    text = re.sub(
        r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text.replace("\u201c", '"').replace("\u201d", '"')
    )
    return text.encode(encoding, "replace").decode(encoding)


def say(text: object) -> None:
    """Print a paragraph."""
    print(printable(str(text), sys.stdout), end="\n\n", flush=True)
