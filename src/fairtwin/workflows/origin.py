"""Where a report came from."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

REPORT_MARKS = (b"content=\"default-src 'none';", b"<title>Audit of ", b"fairtwin")


def file_hashes(files: Iterable[Path]) -> dict[str, str]:
    """The SHA-256 of each file, by its name, or by its path where two share a name."""
    hashes: dict[str, str] = {}
    for path in filter(Path.is_file, dict.fromkeys(files)):
        with path.open("rb") as file:
            hashes[str(path) if path.name in hashes else path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes


def is_report(path: Path) -> bool:
    content = path.read_bytes()
    return all(mark in content for mark in REPORT_MARKS)
