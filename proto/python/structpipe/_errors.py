"""What the package raises, besides ValueError for an argument that can never be right."""

import difflib
from collections.abc import Iterable


class Error(Exception):
    """The base of structpipe's exceptions."""


class LayoutError(Error, ValueError):
    """Records or parameters do not fit the transform's types."""


class RejectedError(Error):
    """The daemon refused a request, and would refuse it again."""


class UnansweredError(Error, TimeoutError):
    """The other side made no progress within the time-out, or the resends ran out."""


class LossError(Error):
    """Records of a stream were lost, or may have been."""


class CompileError(Error):
    """The C does not compile. file and line are those of its first error."""

    def __init__(self, message: str, file: str = "", line: int = 0) -> None:
        super().__init__(message)
        self.file = file
        self.line = line


class LossWarning(RuntimeWarning):
    """A step of structpipe.run dropped records, for example as late."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    names = list(known)
    if nearest := difflib.get_close_matches(name, names, n=1):
        return f"did you mean {nearest[0]!r}?"
    return f"there are: {', '.join(names)}" if names else "there are none"
