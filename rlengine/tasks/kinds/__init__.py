"""The kinds of task, one in each file. A subclass of `TaskKind` in a new file here is found by itself."""

import importlib
import pkgutil

from rlengine.tasks.kind import TaskKind

_LISTED_FIRST = ("grid", "queue", "line", "pool")


def _find_kinds() -> dict[str, type[TaskKind]]:
    files = dict.fromkeys([*_LISTED_FIRST, *(found.name for found in pkgutil.iter_modules(__path__))])
    modules = [importlib.import_module(f"{__name__}.{name}") for name in files]
    return {
        member.model_fields["kind"].default: member
        for module in modules
        for member in vars(module).values()
        if isinstance(member, type) and issubclass(member, TaskKind) and member.__module__ == module.__name__
    }


KINDS = _find_kinds()
"""Each kind's class by its name, in the order in which pages and messages list them."""
