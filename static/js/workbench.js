// The workbench's controls. The templates say what each one does:
//   data-look="query"       show the session with these changes to the view
//   data-looks              on a select: show the session with its name and value in the view
//   data-send="path?query"  change the session, with the form's fields if it is or submits a form
//   data-dialog="name"      open a dialog, and hold Play until it closes
//   data-key="k"            the key that presses it
//   data-pauses             it stops Play
//   data-repeats            each press counts, however soon it follows the last
import "./chart-image.js";
import "./presenting.js";
import "./truth.js";
import { showQuery } from "./address.js";
import { cellAt } from "./overview.js";
import { fillLinks } from "./share-links.js";
import { once } from "./presses.js";
import { changeSpeed, hold, isPlaying, pause, release } from "./player.js";
import { workbench, frame, followsOthers, isBusy, reconnect, request, routine, sleep } from "./requests.js";

const dialog = document.getElementById("dialog");
const timeline = document.getElementById("timeline");
const ARROWS = { ArrowUp: "↑", ArrowRight: "→", ArrowDown: "↓", ArrowLeft: "←" };
const WATCH_MS = 200;
let entryOpener;

async function ask(method, address, options) {
  const status = await request(method, address, options);
  if (!status) reconnect();
  else if (!isPlaying()) settle();
  return status >= 200 && status < 300;
}

const look = (query) => ask("GET", `frame?${query}`);

// Not at every frame of Play: a screen reader would not keep up.
function settle() {
  const { view, step } = frame().dataset;
  showQuery(view);
  const told = [...frame().querySelectorAll(".messages, .story, .verdict")].map((part) => part.textContent);
  const text = `Step ${step}. ${told.join(" ")}`.replace(/\s+/g, " ");
  const spoken = document.getElementById("spoken");
  if (spoken.textContent !== text) spoken.textContent = text;
}

function send(control, form) {
  return "repeats" in control.dataset ? post(control, form) : once(control, () => post(control, form));
}

async function post(control, form) {
  const included = form?.dataset.include ? document.getElementById(form.dataset.include) : null;
  if (included?.reportValidity() === false) return;
  const fields = [form, included].flatMap((each) => (each ? [...new FormData(each)] : []));
  const inDialog = dialog.contains(control);
  const source = inDialog ? dialog.querySelector("[data-failure]") : undefined;
  if (await ask("POST", control.dataset.send, { source, fields })) {
    if (inDialog) dialog.close();
    else form?.reset();
  }
}

async function open(name) {
  hold();
  if (!(await ask("GET", `dialogs/${name}`, { target: dialog }))) return release();
  fillLinks(dialog);
  dialog.showModal();
}

async function askWhy(entry) {
  if (!(await look(`entry=${entry.dataset.pair}&side=${entry.closest("[data-side]").dataset.side}`))) return;
  entryOpener = entry.closest("button, [tabindex]");
  const card = frame().querySelector(".entry-card");
  card.focus({ preventScroll: true });
  card.scrollIntoView({ block: "nearest" });
}

async function closeEntry() {
  const hadFocus = document.activeElement.closest(".entry-card");
  if ((await look("entry=&side=")) && hadFocus) entryOpener?.focus();
}

function zoom(map, event) {
  const [row, column] = cellAt(map, event);
  look(`row=${row}&column=${column}`);
}

document.addEventListener("click", (event) => {
  const control = event.target.closest("[data-look], button[data-send], [data-dialog], [data-pair], [data-closes-entry], [data-rows]");
  if (!control || control.ariaDisabled === "true" || (control.form && control.type === "submit")) return;
  const does = control.dataset;
  if ("pauses" in does) pause();
  if ("look" in does) look(does.look);
  else if (does.send) send(control);
  else if (does.dialog) once(dialog, () => open(does.dialog));
  else if (does.pair) askWhy(control);
  else if ("closesEntry" in does) closeEntry();
  else zoom(control, event);
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method === "dialog" || form.hasAttribute("action")) return;
  event.preventDefault();
  if ("pauses" in form.dataset) pause();
  if (form.dataset.send) send(event.submitter?.dataset.send ? event.submitter : form, form);
});

workbench.addEventListener("change", ({ target }) => {
  if ("looks" in target.dataset) look(`${target.name}=${target.value}`);
});

// Once a person has chosen in a select, it no longer follows its `selected` attribute.
workbench.addEventListener("htmx:after:swap", () => {
  for (const select of frame().querySelectorAll("[data-looks]")) {
    const shown = select.querySelector("[selected]")?.value ?? "";
    if (select.value !== shown) select.value = shown;
  }
});

dialog.addEventListener("close", release);

document.addEventListener("chart:pick", ({ detail }) => {
  pause();
  look(detail);
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isShortcut = event.metaKey || (event.ctrlKey && !event.getModifierState("AltGraph")) || (event.altKey && key in ARROWS);
  const isTyping = target.matches("input:not([type=range]), textarea") || (target.matches("select") && /^(\d| |Arrow.*)$/.test(key));
  const isOwnKey = key === " " ? target.matches("button, a, summary") : key in ARROWS && target.matches("input, .scroll");
  // ↑ and ↓ scroll the page, until an action has been chosen with a click, ← or →.
  const isScrolling = ["ArrowUp", "ArrowDown"].includes(key) && !target.closest(".actions");
  if (isShortcut || isTyping || isOwnKey || isScrolling || dialog.open) return;
  if (key === "+" || key === "-") return changeSpeed(key === "+" ? 1 : -1);
  const control = document.querySelector(`[data-key="${CSS.escape(ARROWS[key] ?? key)}" i]`);
  if (!control) return;
  event.preventDefault();
  if (key in ARROWS && !target.closest(".actions")) control.closest(".actions").focus({ preventScroll: true });
  if (!(event.repeat && isBusy())) control.click();
});

// While the slider is dragged, only its latest position is asked for.
let wanted;
timeline.addEventListener("input", () => {
  pause();
  wanted = timeline.value;
  once(timeline, async () => {
    for (let asked; asked !== wanted; ) await look(`step=${(asked = wanted)}`);
    wanted = undefined;
  });
});

// A morph leaves the value of a focused input alone.
workbench.addEventListener("htmx:after:swap", () => (timeline.value = wanted ?? frame().dataset.step));
workbench.addEventListener("player:paused", settle);

// A page whose step is a long replay away comes with the latest step, and asks for the other one now.
const addressed = new URLSearchParams(location.search);
if (addressed.has("step") && addressed.get("step") !== frame().dataset.step) await look(addressed);

while (followsOthers()) {
  await sleep(WATCH_MS);
  if (document.hidden || isBusy() || isPlaying()) continue;
  const status = await request("GET", () => `frame?version=${frame().dataset.version}`, { source: routine });
  if (!status) await reconnect();
  if (status === 404) break;
}
