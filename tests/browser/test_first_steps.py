"""What a newcomer does first."""

import pytest
from playwright.sync_api import expect

from rlengine import PRESETS
from tests.support.server import Server
from tests.support.workbench import Workbench, number


def test_the_worked_example_from_the_home_page(page):
    page.goto("/")
    page.get_by_role("button", name="R-learning on Worked example").click()
    page.get_by_role("button", name="B", exact=True).click()

    lines = page.locator(".update li")
    expect(lines.nth(0).locator(".number")).to_have_text(["4", "1.000", "6.000", "5.000", "4.000"])
    expect(lines.nth(1).locator(".result")).to_have_text("5.400")
    expect(lines.nth(2)).to_contain_text("B is greedy after the update, so ρ moves")
    expect(lines.nth(3).locator(".result")).to_have_text("1.2000")


@pytest.mark.parametrize("part", ["h3 label", ".thumbnail"])
def test_a_tasks_title_or_picture_opens_it(page, part):
    page.goto("/")
    page.locator(".presets li", has_text="Access-control queue").locator(part).click()
    expect(page.locator("#frame")).to_contain_text("free servers")


def test_the_other_branch_says_why_rho_stays(page, server):
    Workbench(page, server, "worked-example").press("A")
    expect(page.locator(".verdict")).to_have_text("A is not greedy after the update (3.600 < 5.000), so ρ stays")


def test_play_settles_rho_on_the_queue_and_a_reload_loses_nothing(page, server):
    workbench = Workbench(page, server, "access-control")
    page.get_by_label("Steps a second").select_option("1000000")
    workbench.press("Play")
    workbench.wait_for_step(500_000)
    workbench.press("Pause")
    expect(page.locator("#workbench")).not_to_have_class("busy")
    assert number(workbench.figure("learner's estimate").inner_text()) == pytest.approx(2.75, abs=0.05)
    expect(workbench.figure("best policy earns")).to_have_text("2.748")

    before = page.locator("#frame").inner_text()
    page.reload()
    assert page.locator("#frame").inner_text() == before


def test_q_learning_finds_the_goal_of_the_maze_and_shows_its_own_formula(page, server):
    workbench = Workbench(page, server, "maze", learner={"algorithm": "q-learning", "gamma": 0.95})
    workbench.press("+1M")
    workbench.expect_step(1_000_000)
    expect(workbench.figure("steps in a greedy episode")).to_have_text("14")
    expect(workbench.figure("greedy value")).to_have_text(f"{0.95**13:.3f}")
    expect(page.locator(".equation.main small")).to_contain_text(["reward", "γ", "Q(s, a)"])
    expect(page.locator(".equation.main")).not_to_contain_text("ρ")
    expect(page.get_by_role("img", name="Chart: Per episode")).to_be_visible()


def test_play_keeps_one_request_in_flight_and_leaves_a_field_alone(page, server):
    workbench = Workbench(page, server, "near-far", 500, "?entry=3")
    page.evaluate("""() => {
        const fetch = window.fetch;
        window.flying = window.most = 0;
        window.fetch = (...call) => ((most = Math.max(most, ++flying)), fetch(...call).finally(() => flying--));
    }""")
    workbench.press("Play")
    field = page.get_by_label("Set it to")
    field.press_sequentially("12.5", delay=60)
    workbench.wait_for_step(workbench.step + 200)
    expect(field).to_be_focused()
    expect(field).to_have_value("12.5")
    page.get_by_label("More layers").select_option("Visits")
    expect(page.get_by_label("More layers")).to_have_value("visits")
    workbench.wait_for_step(workbench.step + 200)
    assert page.evaluate("most") == 1


def test_start_over_with_another_learner_and_seed(page, server):
    workbench = Workbench(page, server, "forest", 10)
    workbench.press("Edit learner")
    page.get_by_label("algorithm").select_option("q-learning")
    expect(page.get_by_label("β", exact=True)).to_be_hidden()
    page.get_by_label("γ").fill("0.5")
    page.get_by_label("seed").fill("7")
    workbench.press("Apply from this step")
    expect(page.locator("dialog [data-failure]")).to_contain_text("algorithm: it cannot change during a run")

    workbench.press("Start over")
    workbench.follow_to_new_session()
    snapshot = workbench.read()
    assert (snapshot["step"], snapshot["seed"], snapshot["learner"]["gamma"]) == (0, 7, 0.5)


def test_home_lists_this_browsers_sessions_only(make_page, server):
    page, stranger = make_page(), make_page()
    workbench = Workbench(page, server, {"kind": "grid", "map": ["SG"], "title": "<b>mine</b>"}, 12)
    page.goto("/")
    expect(page.locator(".own-sessions a")).to_have_text("<b>mine</b>: R-learning")
    stranger.goto("/")
    expect(stranger.locator(".presets li")).to_have_count(len(PRESETS) + 4)  # With four of Gymnasium's.
    expect(stranger.locator(".own-sessions")).to_have_count(0)

    page.once("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.locator(".own-sessions li")).to_have_count(0)
    assert server.api.get(f"/api/sessions/{workbench.id}").status_code == 404


def test_the_api_page_runs_its_example_with_nothing_from_another_host(page, server):
    hosts = set()
    page.on("request", lambda request: request.url.startswith("http") and hosts.add(request.url.split("/")[2]))
    page.goto("/docs")
    page.get_by_text("Create a session", exact=True).click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table td.response-col_status").last).to_have_text("201")
    assert hosts == {server.url.removeprefix("http://")}


def test_an_open_page_says_that_the_server_is_away_and_then_carries_on(page, tmp_path):
    with Server(tmp_path / "data") as own:
        workbench = Workbench(page, own, "access-control")
        workbench.press("Play")
        workbench.wait_for_step(100)
        own.kill()
        expect(page.locator("#failure")).to_contain_text("does not answer")
        reached = workbench.step
        own.start()
        workbench.wait_for_step(reached + 300)
        expect(page.locator("#failure")).to_be_empty()
