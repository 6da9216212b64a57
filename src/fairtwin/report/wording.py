"""Numbers and names as a reader sees them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

Data = Mapping[str, Any]
Estimate = Mapping[str, float]

MOST_NAMED = 3  # in one sentence
MINUS = "\N{MINUS SIGN}"
_MAGNITUDES = ((1e9, "bn"), (1e6, "m"), (1e3, "k"))
# Control characters, lone surrogates, and the marks that reorder the text around them.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: object) -> str:
    r"""Text with its unprintable characters spelled out.

    >>> print(visible("a\tb"))
    a\tb
    """
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def quoted(name: object) -> str:
    return f"“{visible(name)}”"


def group_name(group: Mapping[str, str]) -> str:
    """The levels alone, with their column where a level such as "1" says nothing without it."""
    return ", ".join(f"{column} = {level}" if _is_bare(level) else level for column, level in group.items())


def name_of(row: Data, key: str = "group") -> str:
    return quoted(group_name(row[key]))


def _is_bare(level: str) -> bool:
    return not any(map(str.isalpha, level)) or level.lower() in ("yes", "no", "true", "false", "not stated")


def series(items: Sequence[str]) -> str:
    """
    >>> series(["a", "b", "c"])
    'a, b and c'
    """
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def excludes_zero(estimate: Estimate) -> bool:
    return estimate["low"] > 0 or estimate["high"] < 0


def times(estimate: Estimate, sign: int) -> Estimate:
    low, high = sorted(sign * estimate[end] for end in ("low", "high"))
    return {"estimate": sign * estimate["estimate"], "low": low, "high": high}


def size_of(estimate: Estimate) -> Estimate:
    return times(estimate, -1 if estimate["estimate"] < 0 else 1)


@dataclass(frozen=True)
class Unit:
    """How one kind of figure is written.

    >>> SHARE.full({"estimate": 0.142, "low": 0.0001, "high": 0.2})
    '14.2% (95% interval <0.1% to 20.0%)'
    """

    decimals: int
    factor: float = 1
    sign: str = ""  # follows every number
    word: str = ""  # follows a number in a sentence
    signed: bool = False

    @classmethod
    def of_score(cls, *, is_chance: bool, spread: float) -> "Unit":
        """For differences in score: percentage points of a chance, or else three digits of the scores' spread."""
        return POINTS if is_chance else cls(max(2 - math.floor(math.log10(spread or 1)), 0))

    @property
    def change(self) -> Self:
        return replace(self, signed=True)

    def number(self, value: float) -> str:
        size, step = abs(value) * self.factor, 10.0**-self.decimals
        if size == 0:
            return f"0{self.sign}"
        if size < step / 2 and value > 0 and not self.signed:  # rounding must not turn "few" into "none"
            return f"<{step:.{self.decimals}f}{self.sign}"
        digits = f"{size:.2e}" if size >= 1e15 or self.decimals > 8 else f"{size:,.{self.decimals}f}"
        return f"{MINUS if value < 0 else '+' * self.signed}{digits}{self.sign}"

    def amount(self, value: float) -> str:
        return f"{self.number(value)} {self.word}".rstrip()

    def interval(self, estimate: Estimate) -> str:
        return f"{self.number(estimate['low'])} to {self.number(estimate['high'])}"

    def full(self, estimate: Estimate) -> str:
        return f"{self.amount(estimate['estimate'])} (95% interval {self.interval(estimate)})"

    def tick(self, value: float) -> str:
        """As short as can be, since a phone's axis has little room."""
        value = round(value * self.factor, self.decimals + 3) + 0.0
        size, suffix = next((pair for pair in _MAGNITUDES if abs(value) >= pair[0]), (1, ""))
        return f"{value / size:.10g}{suffix}{self.sign}".replace("-", MINUS)


SHARE = Unit(1, 100, sign="%")
POINTS = Unit(1, 100, word="points")
RANKS = Unit(1, 100, word="percentile points")
RATIO = Unit(2)
MONEY = Unit(0)


def score_unit(data: Data) -> Unit:
    """For differences in the score of an audit."""
    return Unit.of_score(is_chance=data["model"]["is_chance"], spread=data["score_spread"])


def in_score(data: Data, value: float) -> str:
    """As in "14,480 less in salary"."""
    size, amount = score_unit(data).amount(abs(value)), data["model"]["amount"]
    return f"{size} {'less' if value < 0 else 'more'} in {visible(amount or 'score')}"


def favourable(data: Data) -> str:
    model = data["model"]
    label, column = model["favourable"], model["stand_in"] and model["stand_in"]["column"]
    if isinstance(label, str) and label.endswith("the cut-off"):
        return f"a score {label} of {model['threshold']:,.10g}"
    return f"{visible(column)} = {visible(label)}" if column else quoted(label)
