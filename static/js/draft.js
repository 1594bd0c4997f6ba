// The editor's draft: its fields as they were typed. It outlasts leaving the page, and its changes can be undone.
const [form, panels, learner, undo] = ["editor", "panels", "learner", "undo"].map((id) => document.getElementById(id));
const { elements } = form;
const STORED = "rholab.draft", MOST_UNDOS = 100;
const earlier = [];
let latest = {};

function read() {
  const draft = {};
  for (const { name, type, value, checked } of [panels, learner].flatMap((part) => [...part.querySelectorAll("[name]")])) {
    // A large table is megabytes of text, so drafts share the texts that they have in common.
    if (checked || !["radio", "checkbox"].includes(type)) draft[name] = value === latest[name] ? latest[name] : value;
  }
  return draft;
}

const differences = (one, other) => Object.keys({ ...one, ...other }).filter((name) => one[name] !== other[name]);

function remember(draft) {
  earlier.push(draft);
  if (earlier.length > MOST_UNDOS) earlier.shift();
  undo.ariaDisabled = false;
}

/** End one step of Undo, and store the draft: in the history for Back and Reload, and in the tab for a later visit. */
export function keepDraft() {
  if (panels.inert) return;
  const draft = read();
  if (!differences(draft, latest).length) return;
  remember(latest);
  store((latest = draft));
}

/** A browser limits what it keeps, and may be set to keep nothing. This returns null if it refuses. */
function attempt(use) {
  try {
    return use();
  } catch {
    return null;
  }
}

function store(draft) {
  const inHistory = (kept) => history.replaceState({ draft: kept }, "");
  const inTab = (kept) => sessionStorage.setItem(STORED, JSON.stringify(kept));
  // An older draft must not come back in place of one that was refused.
  for (const put of [inHistory, inTab]) if (attempt(() => put(draft)) === null) attempt(() => put(null));
}

/** Put a draft on screen. Only the server can change the form's shape; if it does not answer, Undo can try again. */
async function show(draft) {
  const changed = differences(draft, read());
  const isText = (name) => ["text", "textarea"].includes(elements[name]?.type);
  const ofTask = changed.filter((name) => !learner.querySelector(`[name="${CSS.escape(name)}"]`));
  const inPlace = ofTask.every(isText) ? changed : changed.filter((name) => !ofTask.includes(name));
  for (const name of inPlace) elements[name].value = draft[name] ?? elements[name].value;
  for (const name of inPlace) elements[name].dispatchEvent(new Event("input", { bubbles: true }));
  for (const name of inPlace) elements[name].closest?.(".more-settings")?.setAttribute("open", "");
  if (inPlace !== changed) {
    const shown = panels.firstElementChild;
    panels.inert = true;
    // From outside the form, so that none of its fields join the draft.
    await htmx.ajax("POST", panels.dataset.url, { source: document.body, target: panels, values: draft });
    panels.inert = false;
    if (shown === panels.firstElementChild) {
      latest = read();
      return remember(draft);
    }
  }
  store((latest = read()));
}

/** Bring back the draft of an earlier visit. If the address names a task, that comes first, and Undo leads back. */
export async function openDraft() {
  const stored = attempt(() => JSON.parse(sessionStorage.getItem(STORED)));
  const draft = history.state?.draft ?? (location.search ? null : stored);
  latest = read();
  if (stored && differences(stored, draft ?? latest).length) remember(stored);
  if (draft) await show(draft);
}

undo.addEventListener("click", () => {
  if (panels.inert || panels.matches(".htmx-request")) return;
  keepDraft();
  const draft = earlier.pop();
  undo.ariaDisabled = !earlier.length;
  if (draft) show(draft);
});

form.addEventListener("input", ({ isTrusted, target }) => isTrusted && target.name && (undo.ariaDisabled = false));
form.addEventListener("change", keepDraft);
addEventListener("pagehide", keepDraft);
// When Back brings the page out of its cache, Safari resets a form that has `autocomplete="off"`.
addEventListener("pageshow", ({ persisted }) => persisted && setTimeout(() => show(latest)));
