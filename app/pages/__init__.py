"""HTML routes. They are thin: what a page shows is worked out in `display`."""

from . import (
    arrivals,
    dialogs,
    editor,
    experiments,
    home,
    homework,
    lessons,
    policies,
    recordings,
    starting,
    stylesheets,
    traces,
    tunings,
    workbench,
)

ROUTERS = tuple(
    module.router
    for module in (
        home,
        starting,
        stylesheets,
        workbench,
        dialogs,
        recordings,
        policies,
        editor,
        experiments,
        tunings,
        traces,
        homework,
        arrivals,
        lessons,
    )
)
