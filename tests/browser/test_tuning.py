"""Finding settings from the workbench."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

from benchmarks.tuning_tasks import chain
from tests.support.experiments import wait_for
from tests.support.server import Server
from tests.support.workbench import Workbench


def test_closing_the_dialog_or_leaving_the_page_cancels_the_search(page, server):
    workbench, dialog = Workbench(page, server, chain(12)), page.get_by_role("dialog")
    workbench.press("Edit learner")
    workbench.press("Find settings that work")
    expect(dialog.get_by_role("progressbar")).to_be_visible()
    with page.expect_response(lambda reply: reply.request.method == "DELETE") as cancelled:
        workbench.press("Cancel")
    assert server.api.get(cancelled.value.url.partition("?")[0]).json()["status"] == "cancelled"

    workbench.press("Edit learner")
    with page.expect_response(lambda reply: "/tunings/" in reply.url) as progress:
        workbench.press("Find settings that work")
    search = urlsplit(progress.value.url).path.rpartition("/")[2]
    page.goto("about:blank")
    assert wait_for(server.api, f"/api/tunings/{search}")["status"] == "cancelled"


def test_what_is_found_runs_beside_a_learner_that_stays_poor(page, tmp_path, serious_faults):
    with Server(tmp_path / "data", max_tuning_updates=10_000_000) as server:
        workbench, dialog = Workbench(page, server, chain(12), 50_000), page.get_by_role("dialog")
        page.locator(".notices").get_by_role("button", name="Find settings that work").click()
        expect(dialog).to_contain_text("Found settings that work", timeout=60_000)
        assert serious_faults(page) == []
        workbench.press("Run side by side")
        workbench.follow_to_new_session()
        expect(page.get_by_role("button", name="Edit learner B")).to_be_visible()
