import ast
import subprocess
import sys
from pathlib import Path

import rlengine

OUTSIDE = {"rholab", "fastapi", "starlette", "uvicorn", "jinja2", "sqlite3", "typer", "click", "rich"}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module or ""


def test_the_engine_has_no_web_database_or_terminal_in_it():
    imported = {
        (path.name, name.partition(".")[0])
        for path in Path(rlengine.__file__).parent.rglob("*.py")
        for name in imported_by(path)
    }
    assert ("q_table.py", "numpy") in imported
    assert {(path, name) for path, name in imported if name in OUTSIDE} == set()


def test_importing_the_engine_loads_no_heavy_library_that_a_run_does_not_need():
    code = "import sys, rlengine; rlengine.Run; print(*sys.modules)"
    loaded = set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split())
    assert "rlengine.runs.run" in loaded
    assert loaded & {*OUTSIDE, "polars", "scipy.sparse", "scipy.stats", "gymnasium", "distributed", "PIL"} == set()


def test_what_commands_print_with_needs_no_web_framework():
    code = "import sys, rholab.kinds.pool, rholab.display.traces, rholab.display.policies; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"fastapi", "jinja2"} & set(loaded)
