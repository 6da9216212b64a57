"""Finished pieces on disk, so that an interrupted run resumes."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent / "cache"


@dataclass(frozen=True)
class Piece:
    """A call whose result JSON can hold."""

    work: Callable[..., Any]
    arguments: tuple[Any, ...]

    @property
    def path(self) -> Path:
        return FOLDER / f"{'-'.join(map(str, (self.work.__name__, *self.arguments)))}.json"

    def run(self) -> str:
        started = time.process_time()
        result = self.work(*self.arguments)
        draft = self.path.with_suffix(".part")
        draft.write_text(json.dumps({"result": result, "cpu_seconds": time.process_time() - started}))
        draft.replace(self.path)  # the name appears only once the file is whole
        return self.path.stem

    def read(self, field: str = "result") -> Any:
        return json.loads(self.path.read_text())[field]
