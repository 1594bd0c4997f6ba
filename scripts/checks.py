"""Run the checks side by side, so that no core is idle while one of them compiles or downloads. See `scripts/test`."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

LINT = "ruff check && ruff format --check && hadolint Dockerfile && mypy"
# Once here, so that the test processes do not each compile the same loops.
COMPILE = "python -c 'from rlengine.warm_up import warm_up; warm_up()'"
# A process that has run out of tests takes some of another's. Otherwise one is left with all the slow ones.
PYTEST = ("pytest", "-n", "auto", "--dist", "worksteal")
QUICK_TESTS = """
    tests/engine tests/evaluation tests/exact/test_known_answers.py tests/exact/test_comparison.py
    tests/experiments/test_library.py tests/files/test_formats.py tests/exports/test_session_file.py
    tests/traces/test_recorder.py tests/traces/test_recorded_run.py tests/traces/test_interfaces.py
    tests/api --ignore=tests/api/test_watch.py tests/display tests/editors tests/deploy/test_formats.py
"""


def passes_quietly(command: str) -> bool:
    """Run a shell command, and print its output in one piece when it ends."""
    done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8")
    print(f"\n{'FAILED' if done.returncode else 'passed'}: {command}\n{done.stdout}", flush=True)
    return done.returncode == 0


def main(arguments: list[str]) -> bool:
    with ThreadPoolExecutor() as threads:
        compiled = threads.submit(passes_quietly, COMPILE)
        beside = [threads.submit(passes_quietly, LINT)]
        if arguments[:1] == ["--quick"]:
            arguments = [*QUICK_TESTS.split(), *arguments[1:]]
        elif not passes_quietly("scripts/system-packages"):
            return False
        if not arguments:
            beside.append(threads.submit(passes_quietly, "scripts/test-lowest"))
        have_tests_passed = compiled.result() and subprocess.run([*PYTEST, *arguments]).returncode == 0
        return have_tests_passed and all(each.result() for each in beside)


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:]) else "Some checks FAILED; see above.")
