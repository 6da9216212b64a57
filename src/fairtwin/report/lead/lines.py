"""Sentences that give way to one another where words are short."""

from collections.abc import Iterable, Mapping
from enum import IntEnum


class Need(IntEnum):
    MUST = 0
    CAVEAT = 1
    SHOULD = 2
    MAY = 3


# One sentence in one or more wordings. A wording of less need is fuller, and replaces the one before it.
Line = Mapping[Need, str]


def count_words(texts: Iterable[str]) -> int:
    return sum(len(text.split()) for text in texts)


def fitted(parts: Mapping[str, Iterable[Line]], room: int, always: Need = Need.MUST) -> dict[str, str]:
    """Each part as a paragraph, in `room` words together, though what is needed `always` is said regardless.

    Among equal needs, the earlier sentence goes first.

    >>> lines = [{Need.MAY: "Hardly matters."}, {Need.MUST: "Fails.", Need.SHOULD: "It fails."}]
    >>> [fitted({"verdict": lines}, room)["verdict"] for room in (0, 3, 4)]
    ['Fails.', 'It fails.', 'Hardly matters. It fails.']
    """
    lines = [(name, line) for name, part in parts.items() for line in part]
    said = [""] * len(lines)
    for need in Need:
        for place, (_, line) in enumerate(lines):
            wording = line.get(need, said[place])
            more = count_words([wording]) - count_words([said[place]])
            if need <= always or more <= room:
                said[place], room = wording, room - more
    return {
        name: " ".join(text for (part, _), text in zip(lines, said, strict=True) if part == name and text)
        for name in parts
    }
