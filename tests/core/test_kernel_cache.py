import shutil
from pathlib import Path

import qrover

MODULES = {
    "constant": "OFFSET = 1\n",
    "unrelated": "",
    "scaler": """
from typing import NamedTuple
class Scaler(NamedTuple):
    factor: int
    def apply(self, value):
        return self.factor * value
""",
    "entry": """
from qrover.constant import OFFSET
from qrover.core.jit import dispatch_method, kernel
@dispatch_method
def apply(self, value): ...
@kernel
def compute(scaler):
    return apply(scaler, 10) + OFFSET
""",
}
SCRIPT = """
from qrover.entry import compute
from qrover.scaler import Scaler
print(compute(Scaler(2)), "cached" if compute.stats.cache_hits else "compiled")
"""


def test_kernel_recompiles_only_when_its_sources_change(run_python, tmp_path):
    def run_after_edit(module, source):
        (package / f"{module}.py").write_text(source)
        process = run_python("-B", "-c", SCRIPT)
        assert process.returncode == 0, process.stderr
        return process.stdout.strip()

    package = tmp_path / "qrover"
    shutil.copytree(Path(qrover.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    for module, source in MODULES.items():
        (package / f"{module}.py").write_text(source)
    assert run_after_edit("unrelated", "") == "21 compiled"
    assert run_after_edit("unrelated", "import qrover.core.jit") == "21 cached"
    assert run_after_edit("constant", "OFFSET = 3") == "23 compiled"
    assert run_after_edit("scaler", MODULES["scaler"].replace("*", "+")) == "15 compiled"
