"""What a recording shows about the code that made it: the rule that its updates obey, and how it behaves.

`diagnose`, in `diagnosing.py`, joins the two halves. `judging.py` judges the updates, in four stages:

1. `readings.py` follows the user's table through the recording, and notes each value that an update could have read.
   `tables.py` offers other interpretations of that table, such as one that leaves out the illegal actions.
2. `q_fitting.py` and `rho_rule.py` fit the rules that the updates obey.
3. `accounts.py` sets those against the learner that was meant, and `deviations.py` names each difference.
4. `verdicts.py` comes to a verdict, unless `unseen.py` or `excuses.py` finds that too little can be seen for one.

`behaviour.py` looks at the transitions and the choices.

Throughout, "own" means the user's, or a step's own entry Q(s, a). A *slack* is how far a number may be from the one
that the code had, through rounding or printing. A step is *informative* if Q moved on it, or should have.
"""
