"""From a log of arrivals, in a browser."""

from playwright.sync_api import expect

from rholab.http.rendering import STATIC


def test_the_sample_is_fitted_replayed_and_taken_on(page, serious_faults):
    page.goto("/arrivals")
    page.get_by_role("button", name="Try the sample").click()
    result = page.locator("#result")
    expect(result).to_contain_text("Best limit rule would have earned")
    for name, limit in {"Gold": "0", "Silver": "0", "Bronze": "0"}.items():
        page.get_by_label(f"{name}, your limit").fill(limit)
    page.get_by_label("Gold, rejection cost").fill("")
    page.get_by_label("Gold, order").fill("9")
    page.get_by_role("button", name="Fit and replay").click()
    expect(result.get_by_role("row", name="earned in all").get_by_role("cell").last).to_have_text("0")
    expect(page.get_by_label("Gold, order")).to_have_value("3")
    assert serious_faults(page) == []

    links = ("Compare policies", "Open in the workbench", "Edit the pool")
    for address in [result.get_by_role("link", name=name).get_attribute("href") for name in links]:
        assert page.goto(address).ok
    expect(page.get_by_label("Class 3, name")).to_have_value("Gold")
    page.get_by_label("Class 3, name").fill("Bulk")
    expect(page.locator("#preview svg")).to_contain_text("3 Bulk")  # It shares its initial with Bronze.
    page.goto(page.get_by_role("link", name="Compare policies").get_attribute("href"))
    expect(page.get_by_label("Bulk", exact=True)).to_be_visible()


def test_a_file_with_its_own_headings(make_page):
    page = make_page(viewport={"width": 390, "height": 800})
    page.goto("/arrivals")
    log = (STATIC / "samples" / "arrivals.csv").read_bytes().replace(b"class", b"Tier").replace(b"Gold", b"<b>Gold")
    page.get_by_label("log", exact=True).set_input_files({"name": "mine.csv", "mimeType": "text/csv", "buffer": log})
    page.get_by_label("servers").fill("3")
    page.get_by_role("button", name="Fit and replay").click()
    expect(page.get_by_label("Tier")).to_have_value("class")
    page.get_by_role("button", name="Fit and replay").click()
    expect(page.locator("#result")).to_contain_text("<b>Gold: admitted")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
