"""Running exports on their targets. Each runner returns (action, arrived) for each input row.

All reset the policy before every `EPISODE_LENGTH`th row.
"""

import json
import os
import re
import runpy
import shutil
import subprocess

import numpy as np
import pytest

import qrover
from qrover.encoders.encoder import GoalEncoder

EPISODE_LENGTH = 50
STRICT_FLAGS = ["-Wall", "-Wextra", "-Werror"]


def require_tool(name, is_installed):
    """A tool that is missing skips the test, except in CI."""
    if not is_installed:
        abort = pytest.fail if os.environ.get("QROVER_NEEDS_TOOLS") else pytest.skip
        abort(f"{name} is not installed")


def run_tool(tool, *arguments, directory, **options):
    require_tool(tool, shutil.which(tool) or "/" in tool)
    process = subprocess.run(
        [tool, *map(str, arguments)], cwd=directory, capture_output=True, timeout=900, **options
    )
    assert process.returncode == 0, (process.stdout + process.stderr).decode(errors="replace")[
        -3000:
    ]
    return process.stdout + process.stderr


def has_goal(policy):
    return isinstance(policy.encoder, GoalEncoder)


def run_functions(functions, policy, rows):
    """`functions` maps the names reset, act and arrived to functions."""
    outputs, names, goal = [], policy.inputs, has_goal(policy)
    for index, row in enumerate(rows.tolist()):
        if index % EPISODE_LENGTH == 0:
            functions["reset"]()
        readings = dict(zip(names, row, strict=True))
        outputs.append((functions["act"](readings), goal and functions["arrived"](readings)))
    return np.array(outputs, int)


def run_policy(policy, rows):
    functions = {"reset": policy.reset, "act": policy.act, "arrived": policy.arrived}
    return run_functions(functions, policy, rows)


def run_python_export(policy, rows, directory):
    path = qrover.export_policy(policy, directory / "policy.py").path
    return run_functions(runpy.run_path(str(path)), policy, rows)


def run_micropython_export(policy, rows, directory):
    qrover.export_policy(policy, directory / "policy.py")
    rows.astype("<f8").tofile(directory / "rows")
    script = f"""
import policy, struct
count, file = len(policy.INPUTS), open("rows", "rb")
for index in range({len(rows)}):
    if index % {EPISODE_LENGTH} == 0:
        policy.reset()
    readings = dict(zip(policy.INPUTS, struct.unpack("<%dd" % count, file.read(8 * count))))
    print([policy.act(readings), int({has_goal(policy)} and policy.arrived(readings))])
"""
    lines = run_tool(
        "micropython", "-X", "heapsize=400K", "-c", script, directory=directory
    ).splitlines()
    return np.array([json.loads(line) for line in lines])


def _format_arrived_call(policy):
    return "qrover_arrived(readings)" if has_goal(policy) else "0"


def run_c_export(policy, rows, directory):
    """Under the sanitizers, so that a read outside the table or an overflow ends the run."""
    qrover.export_policy(policy, directory / "policy.h")
    (directory / "main.c").write_text(f"""
#include <stdio.h>
#include "policy.h"
int main(void) {{
    float readings[QROVER_INPUTS + 1];
    long index;
    for (index = 0; index < {len(rows)}; index++) {{
        if (fread(readings, sizeof(float), QROVER_INPUTS, stdin) != QROVER_INPUTS) return 1;
        if (index % {EPISODE_LENGTH} == 0) qrover_reset();
        printf("%d %d\\n", qrover_act(readings), {_format_arrived_call(policy)});
    }}
    return 0;
}}
""")
    checks = ["-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    run_tool(
        "gcc", "-std=c99", "-pedantic", "-O2", *STRICT_FLAGS, *checks, "main.c", directory=directory
    )
    output = run_tool("./a.out", directory=directory, input=rows.astype(np.float32).tobytes())
    return np.array(output.split(), int).reshape(-1, 2)


def mix_pool_rows(pool, count):
    """Return the rows of `run_avr_export`, which samples each value from `pool` to save flash."""
    seed, indices = 1, []
    for _ in range(count * pool.shape[1]):
        seed = (seed * 1664525 + 1013904223) % 2**32
        indices.append((seed >> 16) % len(pool))
    return pool[np.reshape(indices, (count, -1)), np.arange(pool.shape[1])]


def run_avr_export(policy, pool, count, directory, chip="atmega328p"):
    qrover.export_policy(policy, directory / "policy.h")
    pool_words = ",".join(map(hex, pool.astype(np.float32).view(np.uint32).ravel().tolist()))
    (directory / "main.c").write_text(f"""
#include <avr/interrupt.h>
#include <avr/sleep.h>
#include "policy.h"
static const uint32_t pool[] PROGMEM = {{{pool_words}}};
static void write_character(char character) {{
    while (!(UCSR0A & _BV(UDRE0))) {{}}
    UDR0 = character;
}}
int main(void) {{
    float readings[QROVER_INPUTS];
    uint32_t seed = 1, index;
    UCSR0B = _BV(TXEN0);
    for (index = 0; index < {count}; index++) {{
        for (int i = 0; i < QROVER_INPUTS; i++) {{
            seed = seed * 1664525 + 1013904223;
            memcpy_P(readings + i, pool + (uint16_t)(seed >> 16) % {len(pool)} * QROVER_INPUTS + i, 4);
        }}
        if (index % {EPISODE_LENGTH} == 0) {{
            qrover_reset();
            write_character('\\n');
        }}
        write_character('<');
        write_character('0' + qrover_act(readings));
        write_character('0' + {_format_arrived_call(policy)});
    }}
    write_character('\\n');
    cli();
    sleep_mode();
}}
""")  # noqa: E501
    run_tool(
        "avr-gcc", f"-mmcu={chip}", "-std=c99", "-Os", *STRICT_FLAGS, "main.c", directory=directory
    )
    output = run_tool("simavr", "-m", chip, "-f", 16_000_000, "a.out", directory=directory)
    return np.array(re.findall(r"<(\d)(\d)", output.decode()), int)


def measure_binary_size(policy, directory, chip):
    """Return the flash and static RAM bytes of a program that only uses the C export."""
    qrover.export_policy(policy, directory / "policy.h")
    (directory / "bare.c").write_text(
        '#include "policy.h"\nint main(void) { const float *volatile readings = 0; qrover_reset(); '
        f"return qrover_act(readings) + {_format_arrived_call(policy)}; }}\n"
    )
    run_tool(
        "avr-gcc", f"-mmcu={chip}", "-std=c99", "-Os", *STRICT_FLAGS, "bare.c", directory=directory
    )
    text, data, bss = map(int, run_tool("avr-size", "a.out", directory=directory).split()[6:9])
    return text + data, data + bss
