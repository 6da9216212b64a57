"""The paper's data, splits and VAE settings."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import fairtwin
from experiments.representation.cache import FOLDER
from fairtwin.datasets import load_adult_binary, load_law_school

SPLITS = range(5)
DATA, VAES = ("adult", "law"), ("DCEVAE", "CVAE")
HELD = {"adult": ("workclass", "education"), "law": ("UGPA", "LSAT")}  # in the path-dependent tables


@dataclass(frozen=True, eq=False)
class Split:
    """Tables with the target among their columns. A VAE holds out a quarter of `train`, which makes 60/20/20."""

    train: pd.DataFrame
    test: pd.DataFrame
    stated: fairtwin.Assumptions

    @property
    def target(self) -> str:
        return str(self.stated.target)

    def features(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.drop(columns=self.target)


@cache
def split_of(data: str, split: int) -> Split:
    loaded = load_adult_binary() if data == "adult" else load_law_school()
    table = loaded.X.assign(**{str(loaded.y.name): loaded.y})
    test, train = np.split(np.random.default_rng(split).permutation(len(table)), [len(table) // 5])
    return Split(table.iloc[train], table.iloc[test], loaded.assumptions)


def paper_vae(data: str, vae: str, labelled: bool, split: int) -> fairtwin.CausalModel:
    stated = split_of(data, split).stated
    if data == "law":
        stated = replace(stated, kinds=dict.fromkeys(("LSAT", "UGPA", "ZFYA"), "continuous"))
    rate, epochs = (0.0001, 500) if data == "adult" else (0.001, 2000)
    shared = {"scaling": "standard", "keep_residual": False, "learning_rate": rate, "epochs": epochs}
    # For the CVAE the paper says 1, and the authors' training log has 0.3.
    kl_weight = {"CVAE": 0.3, "DCEVAE": 0.5}[vae] if data == "adult" and not labelled else 1.0
    if vae == "CVAE":
        return fairtwin.CVAE(stated, hidden=None, kl_weight=kl_weight, random_state=split, **shared)
    return fairtwin.DCEVAE(stated, hidden=100, kl_weight=kl_weight, random_state=split, **shared)


def vae_file(data: str, vae: str, labelled: bool, split: int) -> Path:
    return FOLDER / f"{data}-{vae}-{'labelled' if labelled else 'unlabelled'}-{split}.fairtwin"


def fit_vae(data: str, vae: str, labelled: bool, split: int) -> dict[str, float]:
    parts = split_of(data, split)
    model = paper_vae(data, vae, labelled, split).fit(parts.train if labelled else parts.features(parts.train))
    fairtwin.save(model, vae_file(data, vae, labelled, split))
    return {"epochs": len(model.engine_.losses), "loss": float(model.engine_.losses.min())}
