import re

import pytest
from playwright.sync_api import expect

from tests.support.tasks import row, table


def figures(page, name):
    return page.locator(".policy-table tr", has_text=name).get_by_role("cell")


def test_a_policy_is_set_by_clicks_and_kept_in_the_address(page):
    page.goto("/policies?task=waiting-line")
    expect(page.get_by_text("have the same gain, and still collect different totals")).to_be_visible()
    page.get_by_label("Begin with").select_option("Admit up to 3")
    page.wait_for_url("**base=Admit*")
    page.locator("[data-pair='6']").click()
    expect(figures(page, "Set by hand").first).to_have_text("28.000000")
    page.wait_for_url("**clicks=6*")
    page.reload()
    expect(figures(page, "Set by hand").first).to_have_text("28.000000")

    page.get_by_label("Or pick one").select_option(label="1 job: reject")
    page.get_by_role("button", name="Choose").press("Enter")
    expect(figures(page, "Set by hand").first).to_have_text("25.000000")
    page.get_by_role("button", name="Undo").click()
    expect(figures(page, "Set by hand").first).to_have_text("28.000000")


def test_thresholds_and_a_refused_state(page, server):
    session = server.api.post("/api/sessions", json={"task": "access-control"}).json()
    page.goto(f"/sessions/{session['watch_id']}/policies")
    expect(figures(page, "Learned").first).to_have_text("1.698242")
    for name in ("pays 1", "pays 2"):
        page.get_by_role("textbox", name=name).fill("1")
    page.keyboard.press("Enter")
    expect(figures(page, "Thresholds").first).to_have_text("2.181413")
    for name in ("pays 1", "pays 2", "pays 4", "pays 8"):
        page.get_by_role("textbox", name=name).fill("Never")
    page.keyboard.press("Enter")
    expect(figures(page, "Thresholds").first).to_have_text("0.000000")
    page.get_by_label("Recover from the state").fill("nowhere")
    page.keyboard.press("Enter")
    expect(page.locator("[data-failure]")).to_contain_text("no state 'nowhere'")


def test_a_long_grid_is_shown_whole_on_a_laptop(page):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto("/policies?task=cliff")
    assert page.locator(".stage").evaluate("stage => stage.scrollWidth <= stage.clientWidth")


def test_a_large_grid_is_moved_about(page, server):
    task = {"kind": "grid", "map": ["S" + "." * 39, *["." * 40] * 38, "." * 39 + "G"]}
    page.goto(f"/sessions/{server.api.post('/api/sessions', json={'task': task}).json()['id']}/policies")
    shown = page.get_by_text("rows 0–")
    expect(shown).to_be_visible()
    page.locator(".overview").click()
    expect(shown).to_be_hidden()


@pytest.mark.parametrize(("scheme", "width"), [("light", 1440), ("dark", 390)])
def test_the_page_is_accessible_and_fits(make_page, serious_faults, scheme, width):
    page = make_page(color_scheme=scheme, viewport={"width": width, "height": 900})
    page.goto("/policies")
    assert serious_faults(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator(".policy-figures .scroll").evaluate("(box) => box.scrollWidth <= box.clientWidth")


def test_what_the_solver_cannot_settle_is_named_and_the_rest_is_shown(page, server):
    """The gain fits in a float, but a million times that does not."""
    task = table(row("A", "take", "A", 2.5e303), row("A", "wait", "A"))
    learner = {"algorithm": "q-learning", "gamma": 0.999999}
    session = server.api.post("/api/sessions", json={"task": task, "learner": learner}).json()
    page.goto(f"/sessions/{session['id']}")
    expect(page.get_by_role("group", name="Notices")).to_contain_text("The solver cannot give", timeout=60_000)
    expect(page.locator(".figures").first).to_contain_text("2.5e303")
    page.goto(f"/sessions/{session['id']}/policies?horizon=1")
    expect(figures(page, "Best").first).to_have_text("2.50e303")
    expect(page.get_by_text("“Best at γ = 0.999999” is left out")).to_be_visible()


@pytest.mark.parametrize(
    ("base", "setting", "value"), [("Best at γ = 0.9", "gamma", "0.5"), ("Thresholds", "class-2", "1")]
)
def test_a_policy_set_by_hand_keeps_its_base_when_the_settings_change(page, base, setting, value):
    page.goto(f"/policies?base={base}")
    page.get_by_label("Or pick one").select_option(index=0)
    page.get_by_role("button", name="Choose").press("Enter")
    gain = figures(page, "Set by hand").first.inner_text()
    page.locator(f"[name={setting}]").fill(value)
    page.keyboard.press("Enter")
    page.wait_for_url(f"**{setting}={value}*")
    for _ in range(2):
        expect(figures(page, "Set by hand").first).to_have_text(gain)
        expect(page.get_by_label("Begin with")).to_have_value(re.compile(base))
        page.reload()


def test_a_preset_brings_its_gamma_and_an_unchanged_base_follows_it(page):
    page.goto("/policies?task=maze&base=Best at γ = 0.95")
    expect(page.get_by_label("Best policy at γ")).to_have_value("0.95")
    page.get_by_label("Best policy at γ").fill("0.5")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Begin with")).to_have_value("Best at γ = 0.5")
    expect(page.get_by_label("Best policy at γ")).to_be_focused()


def test_a_rule_for_a_pool_is_read_varied_and_downloaded(page):
    page.goto("/policies?task=server-pool")
    expect(page.get_by_text("Admit Bronze while fewer than 2 jobs are present.")).to_be_visible()
    for name, limit in (("Gold", "5"), ("Bronze", "3")):
        page.get_by_role("textbox", name=name).fill(limit)
    page.keyboard.press("Enter")
    page.wait_for_url("**limit-3=3*")
    expect(figures(page, "Your limits").first).to_have_text("40.132813")
    page.get_by_label("Put a policy to use").select_option("Your limits")
    page.wait_for_url("**chosen=Your*")
    page.get_by_role("button", name="Vary the load").click()
    expect(page.get_by_text("It should be changed as things are")).to_be_visible()
    page.wait_for_url("**vary=load*")
    with page.expect_download() as download:
        page.get_by_role("link", name="Python function").click()
    assert "'Gold': 5,\n    'Silver': 6,\n    'Bronze': 3," in download.value.path().read_text()
