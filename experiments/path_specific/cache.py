"""Finished pieces on disk, so that an interrupted run resumes."""

import json
import sys
import time
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent / "cache"


def cached(work: Callable[..., Any]) -> Callable[..., Any]:
    """Keep a function's results, which JSON must be able to hold, in files named for its arguments."""

    @wraps(work)
    def read_or_run(*arguments: Any) -> Any:
        path = FOLDER / f"{'-'.join(map(str, (work.__name__, *arguments))).replace(' ', '_')}.json"
        if not path.exists():
            FOLDER.mkdir(exist_ok=True)
            started, draft = time.process_time(), path.with_suffix(".part")
            draft.write_text(json.dumps({"result": work(*arguments), "cpu_seconds": time.process_time() - started}))
            draft.replace(path)  # the name appears only once the file is whole
            print(path.stem, file=sys.stderr)
        return json.loads(path.read_text())["result"]

    return read_or_run


def cpu_minutes() -> float:
    return sum(json.loads(path.read_text())["cpu_seconds"] for path in FOLDER.glob("*.json")) / 60
