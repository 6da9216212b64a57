"""Number columns with missing cells: being missing has a mechanism of its own."""

from dataclasses import dataclass

import numpy as np

from fairtwin.arrays import Flags, Floats
from fairtwin.causal.mechanisms.base import Learned
from fairtwin.causal.mechanisms.switches import Switch
from fairtwin.tables.rows import Rows


@dataclass(frozen=True, eq=False)
class WithMissing(Switch):
    """A yes/no mechanism says whether the cell is missing, and another gives its value if not.

    Where a person's cell is missing and their twin's is not, the value's noise comes from its prior.
    """

    missing: Learned
    value: Learned

    @property
    def parts(self) -> dict[str, Learned]:
        return {"missing": self.missing, "value": self.value}

    def choices(self, parents: Rows, values: Floats) -> Floats:
        return np.isnan(values).astype(float)

    def branch_noise(self, parents: Rows, values: Floats, is_first: Flags, uniforms: Floats) -> Floats:
        return self.value.abduct(parents, values, uniforms)

    def branch_values(self, parents: Rows, noise: Floats, is_first: Flags) -> Floats:
        return np.where(is_first, np.nan, self.value.replay(parents, noise))
