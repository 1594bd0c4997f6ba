"""rholab as a user installs it: in a new environment, outside the checkout, with only what it declares."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from zipfile import ZipFile

import pytest
from numba.core.caching import UserProvidedCacheLocator

from tests.support.server import Server, new_session

ROOT = Path(__file__).parents[2]
PAGES = ("/", "/docs", "/lessons", "/experiments", "/check")


def uv(*arguments):
    subprocess.run([ROOT / "scripts/uv", "--quiet", *arguments], check=True, stdout=subprocess.DEVNULL)


def wheel(folder):
    uv("build", "--wheel", "--out-dir", folder)
    return next(folder.glob("*.whl"))


def git_url(_):
    if not os.environ.get("CHECK_GIT_INSTALL"):
        pytest.skip("CHECK_GIT_INSTALL=1 also installs the last commit from a git URL")
    return f"git+{ROOT.as_uri()}"


def lend_compiled_loops(installed, cache):
    """Compiling them all takes a minute. So the install gets the checkout's, except for one small file's."""
    lent = cache / UserProvidedCacheLocator.get_suitable_cache_subpath(installed / "any.py")
    lent.mkdir(parents=True)
    for path in (ROOT / str(installed).rpartition("site-packages/")[2]).glob("__pycache__/*.nb[ic]"):
        if not path.name.startswith("sampling."):
            shutil.copy(path, lent)


def test_a_wheel_holds_the_source_files_and_nothing_left_from_earlier(tmp_path):
    def contents(*options):
        uv("build", *options, "--out-dir", tmp_path / "dist", clone)
        with ZipFile(next((tmp_path / "dist").glob("*.whl"))) as built:
            return {name for name in built.namelist() if not re.match(r"rholab-[^/]*\.dist-info/", name)}

    clone, expected = tmp_path / "clone", set()
    installed_as = {"rlengine": "rlengine", "app": "rholab", "static": "rholab/static", "templates": "rholab/templates"}
    for folder, package in installed_as.items():
        shutil.copytree(ROOT / folder, clone / folder, ignore=shutil.ignore_patterns("__pycache__"))
        files = (path for path in (clone / folder).rglob("*") if path.is_file())
        expected |= {f"{package}/{path.relative_to(clone / folder)}" for path in files}
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone)
    for left_over in ("build/lib/rlengine/deleted.py", "rlengine/__pycache__/loop.nbi", "app/__pycache__/cli.pyc"):
        (clone / left_over).parent.mkdir(parents=True)
        (clone / left_over).touch()

    assert contents("--wheel") == expected
    assert contents() == expected  # By way of a source archive.


@pytest.mark.parametrize("source", [wheel, git_url])
def test_a_read_only_install_serves_the_pages_and_compiles_once(tmp_path, monkeypatch, source):
    package, environment, locked = source(tmp_path), tmp_path / "environment", tmp_path / "locked.txt"
    uv("export", "--frozen", "--no-default-groups", "--no-emit-project", "--no-hashes", "--output-file", locked)
    uv("venv", environment)
    uv("pip", "install", "--python", environment, "--constraints", locked, package)

    # The user's own code, in the server's working folder and on its path.
    (tmp_path / "app.py").write_text("raise SystemExit('not for rholab')")
    for name in ("templates", "static"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    # Permissions do not stop root, but nobody can make a folder where a file is.
    for folder in {path.parent for path in environment.glob("lib/*/site-packages/rlengine/**/*.py")}:
        (folder / "__pycache__").touch()
        lend_compiled_loops(folder, tmp_path / "data/compiled")
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(locked))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)

    with Server(tmp_path / "data", command=environment / "bin/rholab") as server:
        assert "Compiling" in server.log.read_text().splitlines()[0]
        key = new_session(server.api, "worked-example")["id"]
        pages = "".join(server.api.get(path).raise_for_status().text for path in (*PAGES, f"/sessions/{key}"))
        files = set(re.findall(r'"(/static/[^"]+)"', pages))
        assert len(files) > 5
        assert [path for path in files if server.api.get(path).status_code != 200] == []
        server.stop()
        last = server.start().api.post(f"/api/sessions/{key}/steps", json={"action": "B"}).json()["last"]
        assert (last["delta"], last["q_after"], last["rho_after"]) == pytest.approx((4, 5.4, 1.2))
    assert server.log.read_text().count("Compiling") == 1
