"""The sets of states in which a chain, or some policy of an MDP, can stay for ever. Only the links matter for that.

scipy is imported on first use, since that takes longer than most solutions.
"""

import numpy as np

from rlengine.arrays import Bools, Floats, Ints
from rlengine.exact.solver.mdp import Mdp, SparseRows
from rlengine.exact.solver.precision import Arithmetic


def recurrent_classes(chain: SparseRows) -> list[Ints]:
    """The states of each strongly connected component that the chain cannot leave, ordered by their first state."""
    component = _strong_components(len(chain.start) - 1, chain.source, chain.target)
    source, is_open = component[chain.source], np.zeros(len(component), bool)
    is_open[source[source != component[chain.target]]] = True
    closed = np.flatnonzero(~is_open[component])
    closed = closed[np.argsort(component[closed], kind="stable")]
    return sorted(np.split(closed, np.flatnonzero(np.diff(component[closed])) + 1), key=lambda states: states[0])


def recurrent_pairs(mdp: Mdp, arithmetic: Arithmetic) -> Bools:
    """The pairs that some policy takes again and again for ever: those of the MDP's *end components*."""
    kept, pair, target = np.ones(len(mdp.reward), bool), mdp.outcomes.source, mdp.outcomes.target
    while True:
        arithmetic.spend(30 * len(pair))
        source = mdp.pair_state[pair]
        component = _strong_components(mdp.state_count, source, target)
        if not (leaves := component[source] != component[target]).any():
            return kept
        kept[pair[leaves]] = False
        pair, target = pair[kept[pair]], target[kept[pair]]


def _strong_components(count: int, source: Ints, target: Ints) -> Ints:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    links: Floats = np.ones(len(source))
    _, component = connected_components(csr_array((links, (source, target)), (count, count)), connection="strong")
    return np.asarray(component, np.int64)
