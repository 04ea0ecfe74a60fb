"""The `classhard` command."""

import sys
from collections.abc import Sequence

from ..exceptions import DivergenceError
from ._parser import make_parser
from ._terminal import printable


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    options = make_parser().parse_args(argv)
    try:
        # Imported late, so that --help answers at once.
        from . import _commands

        getattr(_commands, options.command)(options)
    except (ValueError, LookupError, OSError, MemoryError, DivergenceError) as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        print(printable(f"classhard: error: {cause}", sys.stderr), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
