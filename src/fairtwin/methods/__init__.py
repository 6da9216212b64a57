"""Ways to turn twins into fair scores. Each is a function from a `Task` to a `Scorer`."""

from collections.abc import Callable

from fairtwin.methods.base import Scorer, Task
from fairtwin.methods.mixture import fit_mixture
from fairtwin.methods.representation import fit_representation

METHODS: dict[str, Callable[[Task], Scorer]] = {"mixture": fit_mixture, "representation": fit_representation}
