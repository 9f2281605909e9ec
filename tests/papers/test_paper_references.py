"""docs/papers.md names functions and files that exist."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_listed_function_is_in_its_file():
    page = (ROOT / "docs/papers.md").read_text(encoding="utf-8")
    rows = re.findall(r"\| (`.*`) \| (\S+\.py) \|", page)
    assert len(rows) > 20
    for names, file in rows:
        source = (ROOT / "src/qrover" / file).read_text(encoding="utf-8")
        for name in re.findall(r"`(\w+)`", names):
            assert re.search(rf"(def |class |^){name}\b", source, re.M), f"{name} in {file}"
