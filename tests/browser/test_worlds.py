"""Pictures of worlds and charts, as a browser draws them."""

import io
import itertools
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.workbench import LARGE_GRID, Workbench, number

PHONE, HALL = {"width": 390, "height": 800}, {"width": 1280, "height": 720}

# The height in pixels of each text that is shown under an element.
TEXT_SIZES = """root => [...root.querySelectorAll("*")]
    .filter(each => each.checkVisibility() && [...each.childNodes].some(node => node.nodeType == 3 && node.data.trim()))
    .filter(each => !each.matches("title"))
    .map(each => parseFloat(getComputedStyle(each).fontSize) * (each.getScreenCTM?.().d ?? 1))"""
BOXES = "all => all.map(each => ({...each.getBoundingClientRect().toJSON(), text: each.textContent}))"


def is_inside(inner, outer):
    return all(inner[edge] >= outer[edge] - 1 for edge in ("left", "top")) and all(
        inner[edge] <= outer[edge] + 1 for edge in ("right", "bottom")
    )


def overlap(one, other):
    across = min(one["right"], other["right"]) - max(one["left"], other["left"])
    return across > 1 and min(one["bottom"], other["bottom"]) - max(one["top"], other["top"]) > 1


def boxes(page, selector):
    return page.locator(selector).evaluate_all(BOXES)


def one_state(**q):
    rows = [{"state": "s", "action": action, "next_state": "s"} for action in q]
    return {"task": {"kind": "table", "rows": rows}, "learner": {"initial_q": {"s": q}}}


def test_numbers_keep_their_meaning(page, server):
    numbers = page.locator(".entry ~ text:last-child")
    Workbench(page, server, **one_state(large=13103.2, small=2.0))
    expect(numbers).to_have_text(["13,103", "2"])
    Workbench(page, server, **one_state(near=14.79, far=14.83, close=14.8299))
    expect(numbers).to_have_text(["14.79", "14.83⁺", "14.83"])

    Workbench(page, server, "maze", 3000, learner={"algorithm": "q-learning"})
    texts = page.locator(".entry + text").all_text_contents()
    assert {re.sub(r"\d", "9", text.rstrip("⁺")) for text in texts} == {"9.999"}
    zeros = page.locator(".entry:has(+ text:text-is('0.000'))").evaluate_all(
        "all => all.map(each => each.getAttribute('fill'))"
    )
    assert set(zeros) - {"var(--untried)"} == {"var(--shade-8)"}


def test_on_a_phone_no_text_in_a_picture_is_under_9_px(make_page, server):
    page = make_page(viewport=PHONE)

    def smallest():
        expect(page.locator("svg.world").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        return min(size for world in page.locator("svg.world").all() for size in world.evaluate(TEXT_SIZES))

    for task, query in (("cliff", ""), ("two-loops", ""), ("waiting-line", "?layer=v"), (LARGE_GRID, "")):
        Workbench(page, server, task, 500, query)
        assert smallest() >= 9, task
    for path in ("/editor?task=windy", "/policies?task=cliff", "/lessons/not-gamma-one"):
        page.goto(path)
        assert smallest() >= 9, path

    Workbench(page, server, "access-control")
    assert smallest() >= 9
    assert is_inside(*boxes(page, "svg.world"), *boxes(page, ".stage"))


def test_a_picture_that_scrolls_follows_the_agent(make_page, server):
    page = make_page(viewport=PHONE)
    workbench = Workbench(page, server, "cliff")
    for action in ["up", *["right"] * 11]:
        server.api.post(f"/api/sessions/{workbench.id}/steps", json={"action": action}).raise_for_status()
    assert page.locator(".stage").evaluate("stage => stage.scrollLeft") == 0
    page.get_by_role("button", name="up", exact=True).click()
    workbench.expect_step(13)
    page.wait_for_function("document.querySelector('.stage').scrollLeft > 0")
    assert is_inside(*boxes(page, ".agent"), *boxes(page, ".stage"))


LONG_NAMES = {
    "kind": "table",
    "rows": [
        {"state": state, "action": action, "next_state": to, "probability": 0.5, "reward": -12.25, "duration": 1.5}
        for state in ("working as it should", "waiting for spare parts", "broken")
        for action in ("call the engineer", "wait")
        for to in ("broken", "working as it should" if action != "wait" else "waiting for spare parts")
    ],
}


@pytest.mark.parametrize(
    "task", ["jobs", "forest", "river-swim", "maximization-bias", LONG_NAMES], ids=lambda task: str(task)[:10]
)
def test_a_graph_shows_its_labels_whole_and_apart(page, server, task):
    Workbench(page, server, task, 100)
    page.evaluate("document.fonts.ready")
    [whole], parts = boxes(page, ".graph"), boxes(page, ".graph rect, .graph > text")
    assert [pair for pair in itertools.combinations(parts, 2) if overlap(*pair)] == []
    assert all(is_inside(part, whole) for part in parts)
    for node, name in zip(boxes(page, ".graph rect"), boxes(page, ".graph rect + text"), strict=True):
        assert is_inside(name, node)
        assert "…" not in name["text"]
    if task == "maximization-bias":  # Its ten bets are alike, so they share two arrows, and it all fits a phone.
        assert [label["text"] for label in boxes(page, ".graph > text")] == ["+0.9 · 50%", "−1.1 · 50%"]
        page.set_viewport_size({"width": 390, "height": 844})
        assert page.locator(".stage").evaluate("(stage) => stage.scrollWidth <= stage.clientWidth")
    if task == "river-swim":
        states = sorted(boxes(page, ".state text"), key=lambda state: state["left"])
        assert [state["text"] for state in states] == list("123456")
        assert len({state["top"] for state in states}) == 1


def test_state_values_and_the_greedy_path(page, server):
    workbench = Workbench(page, server, "cliff", 50_000)
    workbench.press("V")
    # From the start: up, eleven times right along the edge, and down, for −1 each.
    expect(page.locator(".grid")).to_contain_text("greedy path: 13 steps, then it ends")
    expect(page.locator(".entry + text").last).to_have_text("−13.0")
    edge = " ".join(f"{100 * column},200" for column in range(12))
    assert page.locator(".greedy-path").get_attribute("points").strip() == f"0,300 {edge} 1100,300"


def test_a_queue_draws_its_values_against_free_servers(page, server):
    workbench = Workbench(page, server, "access-control", 100_000, "?layer=v")
    q = list(workbench.read()["q"].values())
    points = page.locator(".curve .entry").evaluate_all(
        "all => all.map(each => [each.cx, each.cy].map(at => at.baseVal.value))"
    )
    # The curves come with the best-paying class first; the states are by free servers, and then by class.
    values = [max(q[4 * free + kind].values()) for kind in (3, 2, 1, 0) for free in range(11)]
    xs, ys = zip(*points, strict=True)
    assert list(xs) == sorted(set(xs)) * 4
    shares = [(value - min(values)) / (max(values) - min(values)) for value in values]
    assert [(max(ys) - y) / (max(ys) - min(ys)) for y in ys] == pytest.approx(shares, abs=0.01)


def test_the_presenter_fills_the_screen_with_large_type(make_page, server, serious_faults):
    page = make_page(viewport=HALL)
    workbench = Workbench(page, server, "access-control", 5000)
    screen = {"left": 0, "top": 0, "right": 1280, "bottom": 720}
    assert page.locator(":is(button, select, input):visible").count() <= 25 + 8  # And a link for each row of the log.
    workbench.press("Present")
    for choice, count in (("both", 2), ("world", 1), ("update", 1), ("figures", 1), ("charts", 1), ("log", 1)):
        page.get_by_label("What fills the screen").select_option(choice)
        expect(page).to_have_url(re.compile(f"present={choice}"))
        cards = page.locator(".card:visible")
        expect(cards).to_have_count(count)
        assert all(is_inside(card, screen) for card in cards.evaluate_all(BOXES))
        assert sum(card["width"] * card["height"] for card in cards.evaluate_all(BOXES)) > 0.8 * 1280 * 720
        for card in cards.all():
            assert min(card.evaluate(TEXT_SIZES)) >= 16, choice
            assert card.evaluate("card => card.scrollHeight <= card.clientHeight"), choice
    assert page.locator("svg.world").evaluate("svg => getComputedStyle(svg).fontSize") == "19px"  # As it was laid out.
    assert serious_faults(page) == []
    page.keyboard.press(".")
    workbench.expect_step(5001)
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Present")).to_be_focused()


def test_the_export_dialog_gives_an_animation(page, server):
    workbench = Workbench(page, server, "jobs", 10)
    workbench.press("Export")
    page.get_by_label("from step").fill("8")
    with page.expect_download() as download:
        workbench.press("Animation as GIF")
    assert Image.open(io.BytesIO(download.value.path().read_bytes())).n_frames == 3


def test_a_chart_tells_close_values_apart_and_clips_no_label(page):
    page.goto("/glossary")
    labels = page.evaluate("""async () => {
        const labels = [], fillText = CanvasRenderingContext2D.prototype.fillText;
        CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
            if (this.textAlign == "right") labels.push([text, x - this.measureText(text).width]);
            fillText.call(this, text, x, y);
        };
        const chart = document.createElement("rho-chart");
        chart.style.height = "200px";
        chart.dataset.spec = JSON.stringify({x: [0, 1], series: [{colour: "rho", values: [-131030.12, -131030.16]}]});
        document.body.append(chart);
        await new Promise(requestAnimationFrame);
        return Object.fromEntries(labels);
    }""")
    assert len(labels) > 2
    assert all(abs(number(text) + 131030.14) < 0.05 and left >= 0 for text, left in labels.items())
