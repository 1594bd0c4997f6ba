import importlib
import io
import sys

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy import stats

import rlengine as rl

RUNS, STEPS, BETAS = 4, 2000, [0.1, 0.001, 0.01]
BEST_GAIN = 2.747642


@pytest.fixture(scope="module")
def results():
    learners = ["r-learning", {"algorithm": "q-learning", "label": r"_pays $\5 or $8"}]
    return rl.run_experiment("access-control", learners, runs=RUNS, steps=STEPS, sweep={"beta": BETAS})


@pytest.fixture(scope="module")
def rhos():
    """Betas × seeds, from single runs."""
    runs = [[rl.Run("access-control", {"beta": beta}, seed) for seed in range(RUNS)] for beta in BETAS]
    return np.array([[run.step(STEPS).rho for run in row] for row in runs])


@pytest.fixture
def ax():
    return Figure().add_subplot()


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_curve_ends_at_the_mean_of_the_runs_within_students_band(results, rhos, ax):
    assert results.plot("rho", ax=ax, only=[0]) is ax
    line, best = ax.lines
    assert tuple(line.get_xydata()[-1]) == pytest.approx((STEPS, rhos[0].mean()))
    assert best.get_ydata()[0] == pytest.approx(BEST_GAIN)
    edge = ax.collections[0].get_paths()[0].vertices
    ends = edge[edge[:, 0] == STEPS, 1]
    assert (ends.min(), ends.max()) == pytest.approx(stats.ttest_1samp(rhos[0], 0).confidence_interval())


def test_single_seeds_are_drawn_in_place_of_the_band(results, rhos, ax):
    [seeds] = results.plot("rho", ax, seeds=True, only=[1]).collections
    assert [path[-1, 1] for path in seeds.get_segments()] == pytest.approx(rhos[1])


def test_a_sweep_is_drawn_in_order_on_a_log_axis(results, rhos, ax):
    line, _ = results.plot("rho", ax, against="beta").lines
    assert (ax.get_xscale(), ax.get_xlabel(), line.get_xdata().tolist()) == ("log", "β", sorted(BETAS))
    assert line.get_ydata() == pytest.approx(rhos.mean(axis=1)[[1, 2, 0]])


def test_a_learner_without_the_swept_setting_is_level_and_its_label_stays_text(results, ax):
    level = results.plot(ax=ax, against="beta").lines[1].get_ydata()
    assert level == pytest.approx([results.runs["greedy_gain"][3].mean()] * 3)
    svg = io.StringIO()
    ax.figure.savefig(svg, format="svg")  # As a formula, the label would be refused here.
    assert [name.strip().replace(r"\$", "$") for name in legend_of(ax)][:2] == ["R-learning", r"_pays $\5 or $8"]


def test_a_measure_without_a_curve_is_drawn_above_each_name(results, ax):
    [points] = results.plot("long_run_rate", ax).lines
    assert points.get_ydata() == pytest.approx(results.runs["long_run_rate"].mean(axis=1))
    assert len(ax.get_xticklabels()) == 4


def test_the_worst_run_is_replayed(results):
    run = results.worst_run()
    assert run.steps == STEPS
    assert rl.evaluate(run, simulated=False)["greedy_gain"] == pytest.approx(results.runs["greedy_gain"].min())


@pytest.mark.parametrize("measure", ["rho", "reward_rate", "greedy_gain"])
def test_a_run_has_a_line_for_each_learner(measure, ax):
    run = rl.Run("access-control", rivals=["differential-q"]).step(301)
    run.plot(measure, ax)
    assert legend_of(ax)[:2] == ["R-learning", "Differential Q"]
    for side, step in ((0, 301), (1, 100)):
        expected = rl.evaluate(run, step, side, simulated=False)[measure]
        assert dict(ax.lines[side].get_xydata())[step] == pytest.approx(expected)


def test_a_q_table_shows_its_legal_entries_with_the_greedy_in_bold():
    ax = rl.Run("worked-example").edit(q={"S": {"A": 1, "B": -2.5}, "T": {"back": 3}}).plot("q")
    pyplot.close(ax.figure)
    assert ax.images[0].get_array().tolist() == [[1, -2.5, None], [None, None, 3]]
    assert {text.get_text(): text.get_fontweight() for text in ax.texts} == {"1": "bold", "−2.5": "normal", "3": "bold"}


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (lambda results: results.plot("gain"), "measure: there is no 'gain' to plot; choose from .*greedy_gain"),
        (lambda results: results.plot("rho", only=[3]), "measure: none of these results has 'rho'"),
        (lambda results: results.plot(only=[4]), "only: this experiment has results 0 to 3"),
        (lambda results: results.plot(against="alpha"), "against: 'alpha' was not swept; the sweep has beta"),
        (lambda _: rl.Run("cliff").plot("rho"), "measure: this run has no 'rho' to plot; choose from episode_return"),
    ],
)
def test_a_bad_argument_is_named_and_leaves_no_figure(results, plot, message):
    with pytest.raises(rl.InputError, match=message):
        plot(results)
    assert pyplot.get_fignums() == []


def test_without_matplotlib_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"needs matplotlib: .*\[plot\]"):
        importlib.reload(importlib.import_module("rlengine.interop.plots"))
