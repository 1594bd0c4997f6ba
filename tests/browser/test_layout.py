"""On a small laptop and on a phone, none of the workbench's text is cut off, overlaps or needs a scroll of its own."""

import pytest

from tests.support.workbench import Workbench

SPILLING = """() => {
    const parts = ".update-card, .update, .update ol, .update li, .figures, .figures div, .figures-card, .notices,"
        + " .entry-card, .entry-card .stack, .log td, html";
    const spills = (part) => part.scrollWidth > part.clientWidth + 1
        || (!part.matches("html") && part.scrollHeight > part.clientHeight + 3);
    const isLogTooWide = (log) => log.offsetWidth > log.parentElement.clientWidth + 1;
    const all = (selector) => [...document.querySelectorAll(selector)];
    return [...all(parts).filter(spills), ...all(".log").filter(isLogTooWide)]
        .map((part) => `${part.localName}.${part.className}: ${part.innerText.slice(0, 40)}`);
}"""
LONGEST_UPDATE = {"algorithm": "r-learning", "rho_error": "recomputed", "gate": "none"}


@pytest.mark.parametrize(
    ("task", "steps", "query", "more"),
    [
        ("access-control", 1_234_567, "", {}),
        ("server-pool", 2821, "", {}),  # Between two states with long labels.
        ("cliff", 0, "", {}),
        ("cliff", 300, "?entry=21", {}),
        ("cliff", 3000, "?entry=21", {"learner": LONGEST_UPDATE}),
        ("jobs", 3000, "", {"learner": LONGEST_UPDATE, "rivals": [{}, {"algorithm": "q-learning"}, {}]}),
    ],
)
def test_no_text_spills(page, server, task, steps, query, more):
    workbench = Workbench(page, server, task, steps, query, **more)
    for edit in ({}, {"add_to_q": -1000, "learner": {"epsilon": 0.25, "alpha": 0.25}}):
        if edit:
            server.api.patch(f"/api/sessions/{workbench.id}", json=edit).raise_for_status()
            page.reload()
        for width, height in ((1280, 720), (390, 844)):
            page.set_viewport_size({"width": width, "height": height})
            page.evaluate("() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")
            assert page.evaluate(SPILLING) == [], (width, edit)
