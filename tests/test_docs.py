"""The examples in README.md and docs/ run, and their links resolve.

A page's blocks run in order, in one empty folder: `python` blocks in one namespace, and `sh` blocks in one bash if
they begin with `rholab`, `curl` or `NAME=$(curl`. A `python` block written with `>>>` must also print what it shows.
A shell block that is meant to fail says so in a comment, such as `# 422` or `# exit status 1`.
"""

import doctest
import os
import re
import shlex
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path

import pytest
from typer.testing import CliRunner

from rholab.cli import cli
from rholab.storage.database import Database

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "app/lessons/README.md",
    ROOT / "tests/README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
]

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
RUNNABLE = re.compile(r"(\w+=\$\()?(rholab|curl) ")
SERVE = re.compile(r"^.*\brholab serve\b(.*\\\n)*.*$", re.MULTILINE)
MEANT_TO_FAIL = re.compile(r"# (4\d\d|exit status [1-9])\b")
DEFAULT_ADDRESS = re.compile(r"(127\.0\.0\.1|localhost):8000")

# The wrappers note failures that a pipe would hide. Statuses 23 and 141 only mean that `head` had read enough.
SHELL_PRELUDE = """
noted() { "$@" && return; local status=$?; case $status in 23|141) ;; *) echo "$*" >> "$FAILURES";; esac; }
curl() { noted command curl --fail-with-body "$@"; }
rholab() { noted command rholab "$@"; }
trap 'echo "$BASH_COMMAND" >> "$FAILURES"' ERR
"""

every_page = pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))


@contextmanager
def shell(scratch):
    """Yields `run(code)`, which returns the commands that failed and all output."""
    script, output, failures = scratch / "block.sh", scratch / "output", scratch / "failures"
    Database(scratch / "data").close()
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "RHOLAB_DATA": str(scratch / "data"),
        "FAILURES": str(failures),
    }
    with subprocess.Popen(["bash"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as bash:

        def run(code):
            script.write_text(SHELL_PRELUDE + code)
            failures.write_text("")
            source = f"source {shlex.quote(str(script))} < /dev/null &> {shlex.quote(str(output))}"
            print(f"{source}; echo done", file=bash.stdin, flush=True)
            assert bash.stdout.readline(), f"the shell ended:\n{output.read_text()}"
            return failures.read_text(), output.read_text(errors="replace")

        yield run


def run_python(code, names, path):
    if code.startswith(">>>"):
        example = doctest.DocTestParser().get_doctest(code, {}, path.name, str(path), 0)
        example.globs = names
        runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
        assert runner.run(example, clear_globs=False).failed == 0
    else:
        exec(compile(code, path.name, "exec"), names)


@every_page
def test_examples_run(path, server, tmp_path, monkeypatch):
    (folder := tmp_path / "empty").mkdir()
    monkeypatch.chdir(folder)
    names, address = {"__name__": "__main__"}, server.url.removeprefix("http://")
    with shell(tmp_path) as run_shell:
        for language, written in BLOCK.findall(path.read_text()):
            code = DEFAULT_ADDRESS.sub(address, written)
            if language == "python":
                run_python(code, names, path)
            elif language == "sh" and RUNNABLE.match(code):
                code = SERVE.sub("", code)
                hosts = set(re.findall(r"\w+://([^/\s'\"]+)", code))
                assert hosts <= {address}, f"mark a block that needs another host as text:\n{written}"
                failed, output = run_shell(code)
                assert bool(failed) == bool(MEANT_TO_FAIL.search(code)), f"{written}\nfailed: {failed}\n{output}"


def prose(path):
    return BLOCK.sub("", path.read_text())


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links_resolve(path):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(path)):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_command_names_its_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert CliRunner().invoke(cli, ["--version"]).output == f"rholab {version}\n"
