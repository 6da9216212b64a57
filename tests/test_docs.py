"""The docs' examples run, a page at a time, their links lead somewhere, and the reference is whole."""

import os
import re
import shlex
from pathlib import Path

import pytest

import fairtwin
from fairtwin.cli import main
from fairtwin.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_PAGES = [ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("experiments/*/README.md"))]


def examples(page):
    """A page's `python` and `console` blocks, in order. `py` and `sh` mark those that need more than the page."""
    blocks = re.findall(r"```(python|console)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return [(kind, block) for kind, block in blocks if "FAIRTWIN_DATA" in os.environ or "load_" not in block]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # LightGBM's threads would spin against the other test workers
    names = {}
    for kind, block in examples(page):
        if kind == "python":
            exec(compile(block, page.name, "exec"), names)
        for line in block.splitlines() if kind == "console" else ():
            assert main(shlex.split(line)[1:]) == 0, line
    assert len(names) > 1 or list(tmp_path.iterdir())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_that_are_not_run_have_real_options(page):
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        for command in re.findall(r"^fairtwin ([^|\n]*)", block.replace("\\\n", " "), re.MULTILINE):
            app.parse_args(shlex.split(command, comments=True), print_error=False, exit_on_error=False)


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^\.\. auto\w+:: fairtwin\.(\w+)", (ROOT / "docs/reference.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted([*fairtwin.__all__, "datasets", "recommend"])


@pytest.mark.parametrize("page", PAGES + OTHER_PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
