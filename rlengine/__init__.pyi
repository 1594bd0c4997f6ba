from . import arrivals, exact, experiments, traces
from .arrivals import fit_pool
from .evaluation.report import evaluate
from .exact import greedy
from .exact.sensitivities import sensitivity
from .experiments import run_experiment
from .files.policy_files import policy_csv, policy_python
from .files.q_files import read_q
from .files.session_file import load_session, save_session
from .files.task_files import read_task
from .homework.assignment import homework_csv
from .homework.folders import check_homework
from .homework.handouts import make_handout
from .inputs import InputError, RholabError
from .interop.toolboxes import from_gymnasium, from_mdptoolbox, to_gymnasium
from .learning.algorithms import ALGORITHMS
from .learning.learner import Learner
from .own_rules.arguments import draw
from .own_rules.learner import rule
from .runs.entries import entry_history
from .runs.run import Run
from .runs.snapshots import snapshot
from .runs.workings import workings
from .tasks.presets import GYMNASIUM_TASKS, NAMED_TASKS, PRESETS
from .tasks.task import Task, load_task
from .traces import check_log, learn_from
from .traces.recordings.recorder import Recorder, record
from .tuning import tune

__all__ = [
    "ALGORITHMS",
    "GYMNASIUM_TASKS",
    "NAMED_TASKS",
    "PRESETS",
    "InputError",
    "Learner",
    "Recorder",
    "RholabError",
    "Run",
    "Task",
    "arrivals",
    "check_homework",
    "check_log",
    "draw",
    "entry_history",
    "evaluate",
    "exact",
    "experiments",
    "fit_pool",
    "from_gymnasium",
    "from_mdptoolbox",
    "greedy",
    "homework_csv",
    "learn_from",
    "load_session",
    "load_task",
    "make_handout",
    "policy_csv",
    "policy_python",
    "read_q",
    "read_task",
    "record",
    "rule",
    "run_experiment",
    "save_session",
    "sensitivity",
    "snapshot",
    "to_gymnasium",
    "traces",
    "tune",
    "workings",
]
