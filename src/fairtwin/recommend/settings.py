"""What training is told, and how much each interaction weighs."""

from dataclasses import dataclass

from fairtwin.arrays import Floats
from fairtwin.recommend.interactions import Interactions

# Chosen on MovieLens 100k's validation item. Each is a weight beyond the 1 that every cell has.
UNTIMED, LATEST, LATEST_FOR_USER = 2.0, 10.0, 60.0
USER_HALF_LIFE = 0.3  # as a share of the half-life


@dataclass(frozen=True)
class Settings:
    dimensions: int
    iterations: int
    regularisation: float
    half_life: float | None
    reconstruction: float
    separation: float


def weights(found: Interactions, half_life: float | None) -> Floats:
    """Each interaction's extra weight while the items are learned."""
    if half_life is None or not found.timed:
        return UNTIMED * found.confidence
    return LATEST * 0.5 ** (found.ages / half_life)


def user_weights(found: Interactions, half_life: float | None) -> Floats:
    """The same for placing users among the finished items: a user's interests move faster than items do."""
    if half_life is None or not found.timed:
        return weights(found, None)
    return LATEST_FOR_USER * 0.5 ** (found.ages / (USER_HALF_LIFE * half_life))
