// The editor's glue: the preview, and problems beside their fields.
import { keepDraft, openDraft } from "./draft.js";
import { showMap, takeLastBrush } from "./painter.js";

const [form, panels, outlook, learner] = ["editor", "panels", "outlook", "learner"].map((id) => document.getElementById(id));
const refresh = () => htmx.trigger(outlook, "refresh");
const clear = (id) => document.getElementById(id).replaceChildren();
const reshape = (values) => htmx.ajax("POST", panels.dataset.url, { source: panels, target: panels, values });

// Settling would give new fields the old ones' values for a moment.
htmx.config.defaultSettleDelay = 0;

/** The input with this name, or else the nearest thing that holds it, such as the table of an absent row. */
function placeFor(path) {
  for (let parts = path.split("."); parts.length; parts.pop()) {
    const name = CSS.escape(parts.join("."));
    const found = form.querySelector(`[name="${name}"], [data-name="${name}"]`);
    if (found) return found;
  }
}

function showProblems() {
  for (const old of form.querySelectorAll(".problem")) old.remove();
  for (const field of form.querySelectorAll("[aria-invalid]")) field.ariaInvalid = field.ariaDescribedByElements = null;
  const seen = new Set();
  for (const problem of form.querySelectorAll(".problems li")) {
    const place = placeFor(problem.dataset.field);
    if (!place || seen.has(place)) continue;
    seen.add(place);
    const note = Object.assign(document.createElement("small"), { className: "problem", textContent: problem.dataset.cause });
    if (place.name) Object.assign(place, { ariaInvalid: true, ariaDescribedByElements: [note] });
    const line = place.closest("tr");
    if (line) {
      // A cell is too narrow for a sentence, so it gets a row beneath.
      const row = Object.assign(document.createElement("tr"), { className: "problem" });
      Object.assign(row.insertCell(), { colSpan: line.cells.length }).append(note);
      line.after(row);
    } else (place.closest(".field, .setting")?.lastElementChild ?? place).after(note);
  }
  for (const button of form.querySelectorAll(".download")) button.disabled = !!outlook.querySelector("#task-problems li");
}

let shownPanels = panels.firstElementChild;

document.addEventListener("htmx:after:swap", ({ detail: { ctx } }) => {
  if (shownPanels !== panels.firstElementChild) {
    shownPanels = panels.firstElementChild;
    clear("change-problems");
    showMap();
    if (["prize", "jump"].includes(ctx.vals?.add)) takeLastBrush();
    if (ctx.vals?.add === "row") panels.querySelector(".rows tbody tr:last-child input").focus();
    // The last line's button has gone with it.
    if (ctx.vals?.remove !== undefined && document.activeElement === document.body) panels.querySelector(".panel:not([hidden]) [id^=add-]")?.focus();
    refresh();
  }
  showProblems();
  if (ctx.sourceElement !== outlook) keepDraft();
});

// A file stays chosen while its columns can be changed. Otherwise it is let go, so that it can be chosen again, mended.
document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
  if (ctx.sourceElement === outlook) return; // A preview can end while the file is still on its way.
  for (const field of document.querySelectorAll("[type=file]")) {
    if (!field.form.querySelector(".column-chooser")) field.value = "";
  }
});
document.querySelector("#upload [type=file]").addEventListener("click", ({ target }) => {
  target.value = "";
  clear("file_columns");
});

form.addEventListener("input", ({ target }) => {
  if (target.name === "kind") {
    form.elements.focus.value = "";
    for (const panel of panels.querySelectorAll("[data-kind]")) panel.hidden = panel.dataset.kind !== target.value;
  }
  clear("start-problems");
  clear("change-problems");
  if (learner.contains(target)) showProblems();
});
document.getElementById("undo").addEventListener("click", () => ["file_columns", "pasted_columns"].forEach(clear));

// The reply will replace the fields, so keys pressed meanwhile would vanish later; better that they never show.
panels.addEventListener("beforeinput", (event) => panels.matches(".htmx-request") && event.preventDefault());

panels.addEventListener("change", ({ target }) => target.id === "go-to-row" && target.value >= 1 && reshape({ row: Math.round(target.value) }));

// Several cells pasted into one go where they can be read.
panels.addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text");
  if (!event.target.matches(".rows input") || !/[\t\n]/.test(text.trim())) return;
  event.preventDefault();
  form.elements["table.pasted"].value = text;
  clear("pasted_columns");
  document.getElementById("paste").focus();
});

outlook.addEventListener("click", ({ target }) => {
  if (!target.dataset.focus || target.ariaDisabled === "true") return;
  form.elements.focus.value = target.dataset.focus;
  refresh();
});

// htmx starts to listen at this event too, and first.
addEventListener("DOMContentLoaded", async () => {
  showMap();
  const blank = shownPanels;
  await openDraft();
  if (shownPanels === blank) refresh();
});
