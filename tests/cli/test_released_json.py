"""A program that reads a release's JSON must find each of its keys today, with a value of the same kind.

Run this file to add the outputs that are missing. It never rewrites one.
"""

import json
import shutil
from collections import defaultdict
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from fairtwin.cli import main

RELEASED = Path(__file__).parent.parent / "stored" / "json-0.2.0"
STATED = "--unaffected age --only age,income,degree,cards"
LOAN = "--target loan --favourable approved"
LENDER = "--model lending:chance --draws 1"  # more twins would give the same keys
PROBABLE = "--protected origin --probability abroad=p_abroad --probability home=p_home"
COMMANDS = {
    "audit": f"audit {LENDER} --protected sex {LOAN}",
    "audit-three-groups": f"audit {LENDER} --protected race --allowed degree --weights weight {LOAN}",
    "audit-two-columns": f"audit {LENDER} --protected sex --protected race {LOAN}",
    "audit-recorded-pay": "audit --scores salary --favourable high --protected sex --allowed degree",
    "audit-probabilities": f"audit {LENDER} {PROBABLE} {LOAN}",
    "compare": f"compare --protected sex --method mixture --method blind@0.05 --folds 2 {LOAN}",
    "compare-amounts": "compare --protected sex --target salary --method mixture --weights weight --folds 2",
    "search": f"compare --protected sex --in-service lending:chance --blind --selection-rate 0.5 --folds 2 {LOAN}",
    "search-probabilities": f"compare {PROBABLE} --in-service lending:chance --method blind@0.05 --folds 2 {LOAN}",
}
RULES = """\
import numpy as np


def chance(table):
    return 1 / (1 + np.exp(-(table["age"] - 40) / 9 - (table["income"] - 45) / 8 - 0.2 * table["cards"] + 0.4))
"""
# The manual says that these are null, or empty, where the table gives nothing to report.
MAY_BE_NULL = {"worst_intersection", "other", "pick", "nearest", "shortfall", "confirmation"}
MAY_BE_EMPTY = {"notices", "withheld", "doubts", "columns", "picks"}
KINDS = {dict: "object", list: "list", str: "text", bool: "flag", int: "number", float: "number", type(None): "null"}


def run(name, folder):
    shutil.copy(RELEASED / "people.csv", folder)
    (folder / "lending.py").write_text(RULES)
    with chdir(folder):
        assert main([*COMMANDS[name].split(), "people.csv", *STATED.split(), "--json", "found.json"]) == 0
    return (folder / "found.json").read_text()


def kinds_in(value):
    """The kinds of value at each path. A list's items share the path "[]", and one that lacks a key is "absent"."""
    kinds = {(): {KINDS[type(item)] for item in value}}
    objects = [item for item in value if isinstance(item, dict)]
    inside = defaultdict(list)
    for item in value:
        if isinstance(item, dict):
            for key, entry in item.items():
                inside[key].append(entry)
        elif isinstance(item, list) and item:
            inside["[]"] += item
    for key, entries in inside.items():
        kinds |= {(key, *path): found for path, found in kinds_in(entries).items()}
        if key != "[]" and len(entries) < len(objects):
            kinds[key,].add("absent")
    return kinds


def broken(released, today):
    """The released paths that are gone, or that hold another kind of value."""
    then = kinds_in([released])
    now = kinds_in([today])
    faults = []
    for path, kinds in then.items():
        if not path or now.get(path[:-1], {"null"}) <= {"null", "absent"}:
            continue  # its parent answers for it
        if path not in now:
            is_kept = path[-1] == "[]" and path[-2] in MAY_BE_EMPTY
        elif kinds == {"null"}:
            is_kept = "absent" not in now[path]
        elif path[-1] in MAY_BE_NULL:
            is_kept = now[path] <= kinds | {"null"}
        else:
            is_kept = now[path] <= kinds and now[path] != {"null"}
        if not is_kept:
            faults.append(f"{'.'.join(path)} was {sorted(kinds)}, and is {sorted(now.get(path, ['gone']))}")
    return faults


@pytest.mark.parametrize("name", COMMANDS)
def test_every_released_key_keeps_its_kind(name, tmp_path):
    released = json.loads((RELEASED / f"{name}.json").read_text())
    today = json.loads(run(name, tmp_path))
    assert today["format"] == released["format"]
    assert broken(released, today) == []


@pytest.mark.parametrize(
    ("change", "faults"),
    [
        ({"new": 1, "gap": 2, "pick": None, "notices": [], "pay": {"mean": 1}}, 0),
        ({"gap": "0.1"}, 1),
        ({"gap": None}, 1),
        ({"gap": True}, 1),
        ({"groups": []}, 1),
        ({"groups": [{"size": 3}]}, 1),
        ({"groups": [{"count": 3}, {}]}, 1),
        ({"pick": {}}, 1),
    ],
)
def test_the_comparison_finds_what_would_break_a_reader(change, faults):
    released = {"gap": 0.1, "groups": [{"count": 3}], "pick": {"name": "blind"}, "notices": ["Few rows."], "pay": None}
    assert len(broken(released, released | change)) == faults


if __name__ == "__main__":
    for case in COMMANDS:
        if not (file := RELEASED / f"{case}.json").exists():
            with TemporaryDirectory() as scratch:
                file.write_text(run(case, Path(scratch)))
