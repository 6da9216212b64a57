"""The errors and notices that fairtwin raises. Each names the cause and the remedy."""

import difflib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class FairtwinError(ValueError):
    """Input that fairtwin cannot use."""


class AssumptionsError(FairtwinError):
    """The assumptions contradict themselves or the table."""


class DataError(FairtwinError):
    """A table, or the file that holds it, cannot be used as it is."""


class ModelFileError(FairtwinError):
    """A model cannot be saved or loaded."""


class Notice(UserWarning):
    """The work went on, and there is something about the result that you should know."""


def notify(message: str) -> None:
    warnings.warn(message, Notice, stacklevel=2)


@contextmanager
def collected_notices() -> Iterator[list[str]]:
    """Gather notices for a report, and give each warning once, however often it comes up."""
    notices: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield notices
    for warning in {str(warning.message): warning for warning in caught}.values():
        notices += [str(warning.message)] * issubclass(warning.category, Notice)
        warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote items for a message, and count those beyond the first `most`."""
    shown = [repr(item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or else lists them."""
    by_folded = {other.casefold(): other for other in known}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f"Did you mean {by_folded[close[0]]!r}?" if close else f"The choices are {listing(by_folded.values(), 20)}."
