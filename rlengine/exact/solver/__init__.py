"""The numerical methods behind `rlengine.exact`. Nothing outside that package needs them.

Read them in this order:

- `mdp`: a task's table as a Markov decision process, for the average reward or for a total.
- `objectives`: the best actions and their values, for each objective.
- `policy_iteration`: Howard's method. `starts` gives it a first policy, `ranking` compares the actions, and `sweeps`
  lets it look further ahead.
- `refinement`: more digits for that method's bias, where it is too large for ties to be told from small differences.
- `horizons`: what takes over on a large table if rounding still keeps the method from settling.
- `chains`: the gain and the bias of one policy. `components` finds where a process can stay for ever.
- `gth` and `krylov`: the two linear solvers that evaluate a policy. `ordering` keeps the first one sparse.
- `precision`: floats first, and decimals where rounding could change the answer.
- `budget`: limits on the work, which is counted and never timed.

The files named `…_loops` hold the compiled inner loops, and `batch_gains` joins them for experiments.

Three habits keep rounding out of the answers. Ties are judged relative to the values compared, at about 1e-14 of their
size. Discounted values that underflow are solved again in a smaller unit. A tiny risk of being trapped for ever, as in
a windy corner, is kept apart from the gain, in whose rounding it would be lost.
"""
