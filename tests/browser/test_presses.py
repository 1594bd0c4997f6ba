"""One press sends one request, on every page."""

import pytest
from playwright.sync_api import expect

from tests.support.workbench import Workbench


def test_a_double_click_edits_once_but_steps_twice(page, server):
    workbench = Workbench(page, server, "worked-example")
    for delay in (0, 150):  # The second click comes before the reply, and then after it.
        workbench.press("Edit learner")
        page.get_by_label("Add to all of Q").fill("100")
        page.get_by_role("button", name="Change the values").dblclick(delay=delay)
        expect(page.get_by_role("dialog")).to_be_hidden()
    page.get_by_role("button", name="Step", exact=True).dblclick()
    workbench.expect_step(2)
    assert workbench.read(step=0)["q"]["T"] == {"back": 206}


@pytest.mark.parametrize(
    ("path", "button", "posts_to"),
    [("/", "R-learning on Worked example", "**/sessions"), ("/experiments", "Run the experiment", "**/experiments")],
)
def test_pressing_again_while_waiting_starts_nothing_more(page, path, button, posts_to):
    page.goto(path)
    posted = []

    def leave_it_waiting(route):
        posted.append(route.request.method)
        route.fulfill(status=204, headers={"hx-redirect": "#started"})

    page.route(posts_to, leave_it_waiting)
    for _ in range(2):
        page.get_by_role("button", name=button).press("Enter")
        page.wait_for_timeout(150)
    assert posted == ["POST"]


def test_no_button_is_shown_before_it_works(page):
    def arrive_late(route):
        page.wait_for_timeout(1000)
        route.continue_()

    page.goto("/")
    page.route("**/js/player.js", arrive_late)
    page.get_by_role("button", name="R-learning on Worked example").click()
    page.get_by_role("button", name="Step", exact=True).click()
    expect(page.locator(".position b")).to_have_text("1")
