"""The example notebook, run by a real kernel."""

import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

EXAMPLE = Path(__file__).parents[2] / "docs" / "own-rule.ipynb"
# The kernel gets the signal that a notebook's Stop button sends, once it has shown some progress.
INTERRUPTED = """
import signal, sys
from rlengine.pauses import at_each_pause

long, write, written = rl.Run("access-control"), sys.stdout.write, []
sys.stdout.write = lambda text: written.append(text) or write(text)
with at_each_pause(lambda: any(written) and signal.raise_signal(signal.SIGINT)):
    long.step(10**12)
"""


def test_the_example_is_kept_without_outputs():
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in nbformat.read(EXAMPLE, 4).cells)


def test_the_example_runs_and_its_kernel_can_be_interrupted(server, tmp_path, monkeypatch):
    monkeypatch.setenv("RHOLAB_DATA", str(server.data))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = nbformat.read(EXAMPLE, 4)
    notebook.cells += [
        nbformat.v4.new_code_cell(INTERRUPTED, id="long", metadata={"tags": ["raises-exception"]}),
        nbformat.v4.new_code_cell("0 < long.steps < long.step().steps", id="afterwards"),
    ]
    NotebookClient(notebook, timeout=200, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = {cell.id: cell.get("outputs") for cell in notebook.cells}
    shown = {name: each[-1].get("data") for name, each in outputs.items() if each}

    assert "2.747642" in shown["task"]["text/html"]
    assert "<img" in shown["run"]["text/html"]
    assert "<td>Mine</td>" in shown["comparison"]["text/html"]
    assert "image/png" in shown["figure"]
    assert (tmp_path / "greedy-gain.pdf").read_bytes().startswith(b"%PDF")
    framed = server.api.get(re.search('<iframe src="(.*?)"', shown["worst"]["text/html"])[1])
    assert 'data-step="50000"' in framed.text
    assert "frame-ancestors" not in framed.headers["content-security-policy"]

    assert "Stepping:   0%" in outputs["long"][0].text
    assert outputs["long"][-1].ename == "KeyboardInterrupt"
    assert shown["afterwards"]["text/plain"] == "True"
