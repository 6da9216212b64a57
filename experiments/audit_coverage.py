"""How often the audit's 95% intervals hold the known value, on linear worlds.

python experiments/audit_coverage.py [REPEATS]
"""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import fairtwin

ROWS = 2000
SHIFT = 0.2  # of the background column, in group 1
# For each world, the effect of m1 on m2.
WORLDS = {"parallel": 0.0, "chained": 0.6}


def score(table: pd.DataFrame) -> pd.Series:
    return 0.4 * table["g"] + 0.5 * table["z"] + 0.7 * table["m1"] + 0.9 * table["m2"]


def truth(link: float) -> dict[str, float]:
    parts = {"direct": 0.4, "m1": 0.8 * (0.7 + 0.9 * link), "m2": -0.5 * 0.9}
    total = sum(parts.values())
    background = SHIFT * (0.5 + 0.5 * (0.7 + 0.9 * link) + 0.3 * 0.9)
    return parts | {"background": background, "twin gap": abs(total), "path-specific effect": total}


def covered(link: float, seed: int) -> dict[str, bool]:
    rng = np.random.default_rng(seed)
    g, noise = (rng.random(ROWS) < 0.4).astype(int), rng.standard_normal((3, ROWS))
    z = SHIFT * g + noise[0]
    m1 = 0.8 * g + 0.5 * z + noise[1]
    X = pd.DataFrame({"g": g, "z": z, "m1": m1, "m2": -0.5 * g + 0.3 * z + link * m1 + noise[2]})
    stated = fairtwin.Assumptions("g", graph="g, z -> m1, m2" + "; m1 -> m2" * bool(link))
    result = fairtwin.audit(score, X, stated, reference={"g": 0}, random_state=seed).to_dict()
    found = {part["through"]: part for part in result["paths"]}
    found |= {"twin gap": result["twin_gap"], "path-specific effect": result["path_specific"][0]["difference"]}
    return {name: found[name]["low"] <= value <= found[name]["high"] for name, value in truth(link).items()}


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if sys.argv[1:] else 200
    print(f"| World | {' | '.join(truth(0))} |\n|{' --- |' * (len(truth(0)) + 1)}")
    for world, link in WORLDS.items():
        hits = pd.DataFrame(Parallel(-1)(delayed(covered)(link, seed) for seed in range(repeats)))
        print(f"| {world} | {' | '.join(f'{share:.1%}' for share in hits.mean())} |", flush=True)
