"""JSON routes. They are thin: the work is in `rlengine` and `sessions`."""

from . import (
    arrivals,
    docs,
    evaluation,
    exact,
    experiments,
    exports,
    health,
    history,
    homework,
    imports,
    names,
    presets,
    recordings,
    sessions,
    traces,
    tunings,
)

ROUTERS = tuple(
    module.router
    for module in (
        sessions,
        history,
        evaluation,
        presets,
        exact,
        experiments,
        tunings,
        imports,
        names,
        exports,
        recordings,
        traces,
        homework,
        arrivals,
        health,
        docs,
    )
)
