"""The learner's settings: each appears only where it applies, and means on the page what it means in REST."""

import pytest
from playwright.sync_api import expect

from tests.support.tasks import row, table
from tests.support.workbench import Workbench

DAILY = table(row("s", "a", "s", 1, duration=1440))


def test_the_queue_shows_neither_eta_nor_a_time_scale_until_they_apply(page, server):
    workbench = Workbench(page, server, "access-control")
    workbench.press("Edit learner")
    expect(page.get_by_label("β", exact=True)).to_be_visible()
    expect(page.get_by_label("η")).to_be_hidden()
    expect(page.get_by_label("time scale")).to_have_count(0)

    page.get_by_label("algorithm").select_option("differential-q")
    page.get_by_label("η").fill("0.5")
    workbench.press("Start over")
    workbench.follow_to_new_session()
    workbench.press("Step")
    workbench.expect_step(1)
    assert workbench.read()["last"]["beta"] == 0.5 * 0.1
    expect(page.locator(".update")).to_contain_text("ρ + ηαδ")


def test_a_beta_typed_beside_a_time_scale_is_divided_by_it(page, server):
    workbench = Workbench(page, server, DAILY, 1)
    expect(page.locator(".update")).to_contain_text("ρ + βδ / T, with T = 1440")
    workbench.press("Edit learner")
    expect(page.get_by_label("time scale")).to_have_value("auto")
    page.get_by_label("β", exact=True).fill("0.5")
    page.get_by_label("β is half at").fill("")
    workbench.press("Apply from this step")
    workbench.press("Step")
    workbench.expect_step(2)
    assert workbench.read()["last"]["beta"] == pytest.approx(0.5 / 1440)


def test_sarsa_is_explained_with_the_action_that_it_read(page, server):
    Workbench(page, server, "cliff", 5, learner={"algorithm": "sarsa"})
    expect(page.locator(".update")).to_contain_text("Q(s′, a′)")
    expect(page.locator(".update")).not_to_contain_text("ρ")


def test_further_settings_are_folded_away_and_planning_updates_can_be_opened(page, server, serious_faults):
    workbench = Workbench(page, server, "access-control")
    workbench.press("Edit learner")
    expect(page.get_by_label("planning")).to_be_hidden()
    page.get_by_text("Exploration, traces, planning and schedules").click()
    page.get_by_label("exploration").select_option("softmax")
    expect(page.get_by_label("ε", exact=True)).to_be_hidden()
    expect(page.get_by_label("bonus")).to_be_hidden()
    page.get_by_label("planning").fill("3")
    workbench.press("Apply from this step")
    workbench.press("Step")
    expect(page.locator(".workings")).to_contain_text("softmax at temperature 1")
    assert not serious_faults(page)
    workbench.press("open")
    workbench.press("Next planning update")
    expect(page.locator(".story")).to_contain_text("Planning update 2 of 3")
    workbench.press("Step")
    workbench.expect_step(2)
    expect(page.locator(".story")).to_contain_text("it drew")
