import json
from pathlib import Path

from playwright.sync_api import expect

SAMPLE = Path(__file__).parents[1] / "exports/fixtures/session-1.json"


def centre(page, cell):
    box = page.locator(f"#cell-{cell}").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_paint_a_grid_with_mouse_and_keyboard_and_come_back_to_it(page, serious_faults):
    page.goto("/editor")
    typed, gain = page.get_by_label("Or type it"), page.locator("#best-gain")
    typed.fill("S...G\n.....")
    expect(gain).to_have_text("0.2500")
    page.mouse.move(*centre(page, "0-1"))
    page.evaluate("addEventListener('mousedown', (event) => (window.maySelect = !event.defaultPrevented))")
    page.mouse.down()
    assert page.evaluate("maySelect") is False  # Only Safari would, so the cause is checked here.
    page.mouse.move(*centre(page, "0-3"))
    page.mouse.up()
    expect(typed).to_have_value("S###G\n.....")
    expect(gain).to_have_text("0.1667")

    page.get_by_label("Rows", exact=True).fill("3")
    page.get_by_role("button", name="Add a jump").click()
    expect(page.get_by_role("button", name="J Jump")).to_have_attribute("aria-pressed", "true")
    for key in ("ArrowDown", "ArrowDown", "Space", "ArrowLeft", "h", "ArrowLeft", "#"):
        page.get_by_role("grid").press(key)
    page.get_by_role("button", name="Undo").click()
    expect(typed).to_have_value("S###G\n.....\n..HJ.")
    assert serious_faults(page) == []

    page.get_by_label("seed").fill("42")
    page.get_by_role("button", name="Start learning").click()
    page.wait_for_url("**/sessions/*")
    assert page.request.get(page.url.replace("/sessions/", "/api/sessions/")).json()["seed"] == 42
    page.go_back()
    expect(typed).to_have_value("S###G\n.....\n..HJ.")
    expect(page.get_by_label("seed")).to_have_value("42")
    expect(gain).to_have_text("0.1667")


def test_paint_by_touch_on_a_phone(make_page, serious_faults):
    page = make_page(viewport={"width": 390, "height": 800}, has_touch=True, color_scheme="dark")
    page.goto("/editor?task=frozen-lake")
    page.get_by_role("button", name="G Goal").tap()
    page.locator("#cell-0-1").tap()
    expect(page.get_by_label("Or type it")).to_have_value("SG..\n.H.H\n...H\nH..G")
    expect(page.locator("#preview dd").last).to_have_text("10")  # One of the lake's 11 states is now a goal.
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert serious_faults(page) == []


def test_an_error_stands_beside_its_field_and_typing_goes_on(page):
    page.goto("/editor?task=waiting-line")
    capacity = page.get_by_label("Capacity")
    page.get_by_label("Servers", exact=True).locator("visible=true").fill("2")
    capacity.fill("")
    capacity.press("1")
    expect(page.locator(".field", has=capacity).locator(".problem")).to_contain_text("at least 2")
    expect(capacity).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_role("button", name="Download JSON")).to_be_disabled()
    page.keyboard.type("2")
    expect(page.locator(".problem")).to_have_count(0)
    expect(capacity).to_be_focused()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download JSON").click()
    assert json.loads(download.value.path().read_text())["capacity"] == 12


def test_a_size_of_zero_crops_nothing_and_the_focus_stays_near_a_removed_line(page):
    page.goto("/editor")
    page.get_by_label("Or type it").fill("S.G")
    page.get_by_label("Columns", exact=True).fill("0")
    page.get_by_role("button", name="Remove letter 2").press("Enter")
    expect(page.get_by_role("button", name="Add a prize")).to_be_focused()
    expect(page.get_by_label("Or type it")).to_have_value("S.G")
    expect(page.get_by_label("Columns", exact=True)).to_have_value("3")


def test_a_queue_as_a_paged_table_then_pasted_rows(page, serious_faults):
    page.goto("/editor?task=access-control")
    page.get_by_role("button", name="Open as a table").click()
    page.get_by_label("Reward of row 3", exact=True).fill("x")
    page.get_by_label("Go to row").fill("2000")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Rows 1,981 to 2,000 of 2,096")).to_be_visible()
    page.get_by_role("button", name="Show that row").click()
    expect(page.get_by_label("Reward of row 3", exact=True)).to_have_attribute("aria-invalid", "true")
    assert serious_faults(page) == []

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("rows => navigator.clipboard.writeText(rows)", "S\tquick\tS\t1\t3\nS\tlong\tS\t1\t20\t5")
    page.get_by_label("State of row 1", exact=True).press("ControlOrMeta+v")
    page.get_by_role("button", name="Replace all rows").click()
    expect(page.locator("#best-gain")).to_have_text("4.0000")
    page.get_by_text("classes share servers").click()
    expect(page.locator("#best-gain")).to_have_text("2.7476")


def test_files_in_and_out(page, serious_faults):
    page.goto("/editor")
    upload = page.get_by_label("Open a task or session file")
    upload.set_input_files({"name": "lake.txt", "mimeType": "text/plain", "buffer": b"SFF\nF?"})
    expect(page.locator("#upload")).to_contain_text("line 2")
    upload.set_input_files({"name": "lake.txt", "mimeType": "text/plain", "buffer": b"SFF\nFHG"})
    expect(page.get_by_label("Or type it")).to_have_value("S..\n.HG")
    q_table = {"name": "q.csv", "mimeType": "text/csv", "buffer": b'state,action,q\n"0,0",up,2\n'}
    page.get_by_label("Take initial Q").set_input_files(q_table)
    expect(page.get_by_label("initial Q", exact=True)).to_have_value('{"0,0":{"up":2.0}}')

    upload.set_input_files(SAMPLE)
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="The whole history").click()
    assert json.loads(download.value.path().read_text()) == json.loads(SAMPLE.read_text())
    page.get_by_text("Show the code").click()
    expect(page.get_by_role("textbox", name="Python")).to_contain_text("run.act('reject')")
    assert serious_faults(page) == []
    for link in page.locator("dialog a[download]").all():
        assert page.request.get(link.get_attribute("href")).ok


def test_the_painter_works_beside_a_problem_in_the_legend_and_typed_numbers_are_read(make_page):
    page = make_page(viewport={"width": 1280, "height": 700})
    # Timers come late, as on a busy machine: the first preview must not depend on one.
    page.add_init_script("{ const set = setTimeout; setTimeout = (work, ms) => set(work, ms ?? 60_000); }")
    page.goto("/editor")
    expect(page.locator("#best-gain")).to_be_visible()
    page.get_by_label("Or type it").fill("S...G")
    page.get_by_label("What letter 1 pays").fill("lots")
    expect(page.locator(".letters small.problem")).to_have_text("must be a number")
    page.get_by_role("button", name="G Goal").click()
    page.locator("#cell-0-2").click()
    expect(page.locator("#cell-0-2")).to_have_text("G")
    page.get_by_label("What letter 1 pays").fill("")
    page.keyboard.type("2,5")
    expect(page.locator("#best-gain")).to_have_text("1.2500")

    expect(page.get_by_label("time scale")).to_be_hidden()
    page.get_by_text("any problem").click()
    expect(page.get_by_label("time scale")).to_be_visible()
    page.get_by_label("seed").scroll_into_view_if_needed()
    preview, learner = (page.locator(card).bounding_box() for card in ("#outlook", "#learner"))
    assert preview["y"] + preview["height"] <= learner["y"]


def test_undo_takes_back_a_file_or_a_preset_and_the_draft_outlasts_leaving(page):
    page.goto("/editor")
    typed, undo = page.get_by_label("Or type it"), page.get_by_role("button", name="Undo")
    upload = page.get_by_label("Open a task or session file")
    typed.fill("S.G")
    upload.set_input_files({"name": "lake.txt", "mimeType": "text/plain", "buffer": b"SFF\nFHG"})
    expect(typed).to_have_value("S..\n.HG")
    rows = b"state,action,next_state,reward\na,go,a,7"
    upload.set_input_files({"name": "rows.csv", "mimeType": "text/csv", "buffer": rows})
    expect(page.locator("#best-gain")).to_have_text("7.0000")
    undo.click()
    expect(page.locator("#best-gain")).to_have_text("0.3333")
    undo.click()
    expect(typed).to_have_value("S.G")

    page.get_by_role("button", name="Add a prize").click()
    page.get_by_label("What letter 3 pays").fill("9")
    page.get_by_role("navigation").get_by_role("link", name="Lessons").click()
    page.get_by_role("navigation").get_by_role("link", name="Your task").click()
    expect(page.get_by_label("What letter 3 pays")).to_have_value("9")
    expect(page.locator("#best-gain")).to_have_text("0.5000")

    page.goto("/editor?task=access-control")
    expect(page.locator("#best-gain")).to_have_text("2.7476")
    undo.click()
    expect(page.locator("#best-gain")).to_have_text("0.5000")


def test_a_pool_from_its_editor_to_a_click_on_its_map(page, serious_faults):
    page.goto("/editor?task=server-pool")
    expect(page.locator("#best-gain")).to_have_text("45.0945")
    page.get_by_role("button", name="Move class 2 up").click()
    expect(page.get_by_label("Class 1, name")).to_have_value("Silver")
    assert serious_faults(page) == []
    page.get_by_role("button", name="Start learning").click()
    page.wait_for_url("**/sessions/*")
    box = page.locator(".pool .overview").bounding_box()
    page.mouse.click(box["x"] + 0.7 * box["width"], box["y"] + 0.1 * box["height"])
    expect(page.locator("svg.pool")).to_contain_text("Silver arrives")
    expect(page.locator("svg.pool")).to_contain_text("servers: 4 of 4 busy · waiting: 1 of 2")
