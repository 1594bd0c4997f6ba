// The ids of what this browser has opened, by kind. They are keys, so they stay out of cookies, which a browser also
// sends to other programs on the same host.
// `data-own="kind" data-id="…"` notes one, and `data-own-list="kind" data-url="…"` asks the server for their list.
import { inBrowser } from "./storage.js";

const MOST_KEPT = 200;

const kept = (kind) => (inBrowser.getItem(`rholab.${kind}`) ?? "").split(" ").filter(Boolean);

for (const { dataset } of document.querySelectorAll("[data-own]")) {
  const ids = new Set([dataset.id, ...kept(dataset.own)]);
  inBrowser.setItem(`rholab.${dataset.own}`, [...ids].slice(0, MOST_KEPT).join(" "));
}

async function load(list) {
  const ids = kept(list.dataset.ownList).join(" ");
  if (ids) await htmx.ajax("POST", list.dataset.url, { source: list, target: list, values: { ids } });
  for (const time of list.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  }
}

function toggleRenaming(row) {
  const [button, form] = ["[data-rename]", "form"].map((selector) => row.querySelector(selector));
  form.hidden = !form.hidden;
  button.ariaExpanded = !form.hidden;
  (form.hidden ? button : form.elements.name).focus();
  if (!form.hidden) form.elements.name.select();
}

// After a row is renamed or deleted, the focus goes to the row that is then in its place, or else to the next heading.
async function reload(list, row) {
  const place = [...row.parentElement.children].indexOf(row);
  await load(list);
  const buttons = list.querySelectorAll("[data-rename]");
  const next = buttons[Math.min(place, buttons.length - 1)] ?? list.nextElementSibling;
  if (!buttons.length) next.tabIndex = -1;
  next.focus();
}

for (const list of document.querySelectorAll("[data-own-list]")) {
  load(list);
  addEventListener("pageshow", ({ persisted }) => persisted && load(list));
  list.addEventListener("click", ({ target }) => "rename" in target.dataset && toggleRenaming(target.closest("li")));
  list.addEventListener("keydown", ({ key, target }) => key === "Escape" && target.form && toggleRenaming(target.closest("li")));
  list.addEventListener("htmx:finally:request", ({ target, detail: { ctx } }) => {
    if (target !== list && ctx.response?.status < 400) reload(list, target.closest("li"));
  });
}
