"""The manual's Python examples run, and its links resolve."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
NOT_RUNNABLE = {"docs/logs.md"}  # Its example reads the user's own log.
EXAMPLES = {
    page: blocks
    for page, text in PAGES.items()
    if page not in NOT_RUNNABLE and (blocks := re.findall(r"```python\n(.*?)```", text, re.S))
}


@pytest.mark.slow
@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in EXAMPLES[page]:
        exec(block, {})


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", PAGES[page]):
        path = ((ROOT / page).parent / target) if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in slugs, f"{target}#{anchor}"


def test_compiled_task_example():
    run = runpy.run_path(str(ROOT / "examples/ridge.py"))["run"]
    assert run.score.mean_return > -36
    assert run.policy.act(5) == 1
