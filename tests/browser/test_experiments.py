import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from rlengine.experiments import STUDIES
from tests.support.experiments import ENDLESS, finished, start


def field(page, name):
    return page.locator(f'[name="{name}"]')


def test_from_the_form_to_one_run_in_the_workbench(page, server, serious_faults):
    page.goto("/experiments?task=maze")
    expect(field(page, "learners.0.alpha")).to_have_value("0.5")
    field(page, "learners.0.beta").fill("0.02")
    page.get_by_label("Task").first.select_option("access-control")
    expect(field(page, "learners.0.alpha")).to_have_value("0.1")
    expect(field(page, "learners.0.beta")).to_have_value("0.02")
    for count in (2, 3):
        page.get_by_role("button", name="Add a learner").click()
        expect(page.locator(".learner-fields")).to_have_count(count)
    field(page, "learners.2.algorithm").select_option("q-learning")
    page.get_by_role("button", name="Remove learner 2").click()
    expect(page.locator(".learner-fields")).to_have_count(2)
    assert serious_faults(page) == []

    page.get_by_label("Steps in each run").fill("3k")
    field(page, "learners.0.alpha.half_at").fill("never")
    field(page, "sweep.0").select_option("gamma")
    field(page, "values.0").fill("0.5, 1.5")
    page.get_by_role("button", name="Run the experiment").click()
    expect(page.locator("[data-failure]")).to_contain_text("sweep, γ: the value 1.5 must be at most 1")
    field(page, "values.0").fill("0.5; 0.9")
    page.get_by_role("button", name="Run the experiment").click()
    expect(page.locator("#view tbody label")).to_have_text(["R-learning", "Q-learning, γ 0.5", "Q-learning, γ 0.9"])
    expect(page.locator("rho-chart canvas")).to_have_count(6)
    address = page.url
    runs = server.api.get(f"/api/experiments/{address.rpartition('/')[2]}").json()["results"][0]["runs"]

    page.get_by_role("button", name="worst: seed").first.click()
    page.wait_for_url(re.compile("/sessions/"))
    session = server.api.get(f"/api/sessions/{page.url.rpartition('/')[2]}").json()
    worst = min(runs, key=lambda run: run["greedy_gain"])
    assert (session["seed"], session["step"], session["rho"]) == (worst["seed"], 3000, worst["rho"])

    page.goto(address)
    page.get_by_role("link", name="Adapt").click()
    expect(field(page, "values.0")).to_have_value("0.5, 0.9")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete Access-control queue").click()
    expect(page.locator(".own-experiments")).to_be_hidden()
    assert server.api.get(address).status_code == 404


def test_the_share_link_shows_the_results_and_gives_no_right_to_delete(make_page, server, serious_faults):
    key = finished(server.api, task="jobs", runs=3, steps=100)["id"]
    owner, reader = make_page(permissions=["clipboard-read", "clipboard-write"]), make_page()
    owner.goto(f"/experiments/{key}")
    owner.get_by_text("Share", exact=True).click()
    owner.get_by_role("button", name="Copy").click()
    expect(owner.get_by_role("button", name="Copied")).to_be_visible()
    assert serious_faults(owner) == []
    reader.goto(owner.evaluate("navigator.clipboard.readText()"))
    expect(reader.get_by_role("heading", name="At the last step")).to_be_visible()
    assert key not in reader.url + reader.content()
    assert reader.evaluate("localStorage.length") == 0


def test_progress_and_cancel(page, server):
    url = start(server.api, **ENDLESS)
    try:
        page.goto(url.removeprefix("/api"))
        expect(page.get_by_text(re.compile(r"\d+% done, about .* left"))).to_be_visible()
        page.get_by_role("button", name="Cancel").click()
        expect(page.get_by_text("was cancelled")).to_be_visible()
    finally:
        server.api.delete(url)


@pytest.mark.parametrize(("width", "scheme"), [(1440, "light"), (390, "dark")])
def test_a_sweep_fits_the_screen_and_its_charts_download(make_page, server, serious_faults, width, scheme):
    sweep = {"alpha": [0.01, 0.1, 0.5], "servers": [2, 4, 8]}
    key = finished(server.api, task="access-control", runs=5, steps=2000, sweep=sweep)["id"]
    page = make_page(viewport={"width": width, "height": 900}, color_scheme=scheme)
    page.goto(f"/experiments/{key}")
    page.get_by_role("button", name="Received", exact=True).click()
    expect(page.get_by_role("img", name="Heat map: Received").locator("rect")).to_have_count(9)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert serious_faults(page) == []
    for name in ("heat map", "against α", "ρ, distribution"):
        with page.expect_download() as download:
            page.get_by_role("button", name=name).filter(has_text="PNG").click()
        pixels = np.asarray(Image.open(download.value.path()).convert("RGB")).astype(int)
        below_the_caption = pixels[len(pixels) // 3 :]
        assert (np.ptp(below_the_caption, axis=2) > 40).mean() > 0.002


def test_an_adapted_study_names_its_task_and_back_brings_the_whole_form(page, server):
    page.goto("/experiments?study=gamma-against-gain")
    page.get_by_label("Task").first.select_option("maze")
    expect(field(page, "learners.1.alpha")).to_have_value("0.5")
    page.get_by_role("button", name="Remove learner 1").press("Enter")
    expect(page.get_by_role("button", name="Add a learner")).to_be_focused()
    page.keyboard.press("Enter")
    field(page, "learners.1.algorithm").select_option("q-learning")
    expect(field(page, "learners.1.gamma")).to_have_value("0.95")
    for name, value in {"runs": "2", "steps": "500", "values.0": "0.5, 0.9", "values.1": "0.1, 0.2"}.items():
        field(page, name).fill(value)
    field(page, "sweep.1").select_option("beta")
    read_form = "[...new FormData(document.getElementById('experiment'))]"
    sent = page.evaluate(read_form)
    page.get_by_role("button", name="Run the experiment").dblclick()

    expect(page.get_by_role("region", name="Finding")).to_contain_text(re.compile(r"^\s*On Dyna maze, "))
    expect(page.get_by_role("heading", level=1)).to_have_text("Dyna maze: R-learning and Q-learning, over γ and β")
    legends = page.locator(".figures-grid").first.locator(".legend")
    expect(legends).to_have_text([re.compile(rf"^\s*{name}-learning\s*best gain\s*$") for name in "RQ"])
    page.go_back()
    expect(field(page, "steps")).to_have_value("500")
    assert page.evaluate(read_form) == sent
    expect(page.locator(".own-experiments > li")).to_have_count(1)
    page.get_by_label("Task").first.select_option("jobs")
    expect(page.get_by_text("each change to ρ is divided by this").first).to_be_visible()


def test_a_study_opens_with_its_question_marks_its_best_cell_and_offers_its_worst_run(make_page, server):
    study = STUDIES["step-sizes"]
    found = finished(server.api, **study.spec | {"runs": 2, "steps": 1000})
    received = np.array([[run["reward_rate"] for run in result["runs"]] for result in found["results"]])
    best = received.mean(axis=1).argmax()
    page = make_page(viewport={"width": 1280, "height": 720})
    page.goto(f"/experiments/{found['id']}")
    expect(page.get_by_role("heading", name=study.question)).to_be_in_viewport()
    expect(page.get_by_role("region", name="Finding")).to_contain_text(f": {received[best].mean():.4g}")
    expect(page.locator(".picture .best")).to_have_text(f"★{received[best].mean():.3f}")
    expect(page.locator("#view tbody tr").nth(best).get_by_role("img", name="best").first).to_be_attached()
    for name in ("ρ", "Chart the ticked results"):
        with page.expect_navigation():
            page.get_by_role("button", name=name, exact=True).press("Enter")
        expect(page.get_by_role("button", name=name, exact=True)).to_be_focused()

    page.get_by_role("button", name="Open the worst run").click()
    page.wait_for_url(re.compile("/sessions/"))
    session = server.api.get(f"/api/sessions/{page.url.rpartition('/')[2]}").json()
    result, seed = np.unravel_index(received.argmin(), received.shape)
    assert session["rho"] == found["results"][result]["runs"][seed]["rho"]
