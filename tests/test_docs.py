"""The docs' examples run, a page at a time, and their links lead somewhere."""

import os
import re
import shlex
from pathlib import Path

import pytest

from fairtwin.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """A page's `python` and `console` blocks, in order. `py` and `sh` mark those that need more than the page."""
    blocks = re.findall(r"```(python|console)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return [(kind, block) for kind, block in blocks if "FAIRTWIN_DATA" in os.environ or "load_" not in block]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for kind, block in examples(page):
        if kind == "python":
            exec(compile(block, page.name, "exec"), names)
        for line in block.splitlines() if kind == "console" else ():
            assert main(shlex.split(line)[1:]) == 0, line
    assert len(names) > 1 or list(tmp_path.iterdir())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
