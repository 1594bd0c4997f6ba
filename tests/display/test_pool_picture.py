"""The picture of a pool."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import rlengine as rl
from rholab.display.layers import agent_paint
from rholab.display.paint import policy_paint
from rholab.display.standalone import standalone_svg
from rholab.kinds import draw_world, presenter_of
from tests.support.tasks import pool


def stretches(sheet, fill):
    return [tuple(map(int, each)) for each in re.findall(r"M(\d+),(\d+)h(\d+)", sheet.strips[fill])]


def test_a_click_on_a_colour_leads_to_a_state_that_decides_so_and_every_decision_is_there():
    task = rl.load_task("server-pool")
    best = rl.exact.solve(task).policy
    drawing, presenter, seen = draw_world(task, policy_paint(best)).drawing, presenter_of(task), set()
    for fill, admits in (("shade-13", True), ("shade-3", False)):
        for x, y, width in stretches(drawing.own, fill):
            pairs = {presenter.focus_at(y // drawing.row_height, place // 2) for place in range(x, x + width)}
            assert {(task.table.pair_names(pair)[1], best[pair]) for pair in pairs} == {("admit", admits)}
            seen |= pairs
    assert len(seen) == 3 * 80


def test_the_top_shows_who_is_where():
    task = rl.load_task("server-pool")
    focus = task.table.pair_number("Gold arrives, serving 0/1/3, waiting 1/0/0", "admit")
    drawing = draw_world(task, agent_paint(rl.Run(task).agent), focus).drawing
    assert drawing.at_door.name == "Gold"
    assert [job and job.letter for job in drawing.places] == ["S", "B", "B", "B", "G", None]
    assert drawing.own.cells[0].entries[0][1].pair == focus


def test_exact_values_stand_at_the_learners_level():
    task = rl.load_task("server-pool")
    best = rl.exact.solve(task)
    agent = rl.Run(task, {"initial_q": task.table.by_name(best.q + 100)}).agent
    drawing = draw_world(task, agent_paint(agent, aim=best)).drawing
    own, exact = (
        [entry.text.rstrip("⁺") for cell in sheet.cells for _, entry in cell.entries]
        for sheet in (drawing.own, drawing.exact)
    )
    assert own == exact
    assert len(own) == 7


def test_the_arrows_pass_through_every_occupancy_and_reach_every_class():
    task = rl.load_task(pool(1, 1, 6))
    paint = policy_paint(np.ones(task.table.pair_count, bool))

    def walk(arrow):
        focus = 0
        while focus is not None:
            yield (world := draw_world(task, paint, focus)).drawing
            focus = world.moves[arrow]

    assert len({tuple(drawing.places) for drawing in walk("→")}) == 1 + 6 + 6 * 6
    assert len({row for drawing in walk("↓") for row in drawing.rows if row}) == 6
    last = list(walk("↓"))[-1]
    clicked = presenter_of(task).focus_at(last.first_row + 3, 0)
    assert task.label(task.table.pair_state[clicked]) == "Job 6 arrives, pool empty"


def test_values_that_are_not_known_hide_no_others():
    task = rl.load_task("server-pool")
    admitting = task.spec.rule_policy(task.table, "accept-all")
    values = np.where(task.table.pair_state < 200, admitting, np.nan)
    drawing = draw_world(task, replace(policy_paint(admitting), values=values, has_numbers=True)).drawing
    assert {fill for fill, lines in drawing.own.strips.items() if lines} == {"shade-8", "shade-16"}


@pytest.mark.parametrize("shape", [(1, 0, 1), (3, 700, 1), (8, 2, 3), (1, 0, 12)])
def test_every_layer_of_any_shape_is_a_small_svg_in_which_names_stay_text(shape):
    spec = pool(*shape)
    spec["classes"][0]["name"] = "<b>&"
    run = rl.Run(spec).step(2000)
    best = rl.exact.solve(run.task)
    for layer in ("q", "v", "policy", "visits", "delta", "optimum"):
        svg = standalone_svg(draw_world(run.task, agent_paint(run.agent, layer, aim=best), 0), ["caption"])
        assert "<b>&" in "".join(ElementTree.fromstring(svg).itertext())
        assert len(svg) < 30_000
