// Compare policies: clicks on the picture go into the form's hidden fields, and the server works out the rest.
import "./chart-image.js";
import { showQuery } from "./address.js";
import { cellAt } from "./overview.js";

const form = document.getElementById("policies");
const { clicks, focus, row, column } = form.elements;

const listed = () => clicks.value.split(" ").filter(Boolean);
const choose = (pair) => (clicks.value = [...listed(), pair].join(" "));

form.addEventListener("click", (event) => {
  const control = event.target.closest("[data-pair], [data-pick], [data-undo], [data-move], [data-rows]");
  if (!control || control.ariaDisabled === "true") return;
  const does = control.dataset;
  if (does.pair) choose(does.pair);
  else if ("pick" in does) choose(document.getElementById("picked-pair").value);
  else if ("undo" in does) clicks.value = listed().slice(0, -1).join(" ");
  else if (does.move) focus.value = does.move;
  else [row.value, column.value] = cellAt(control, event);
  form.requestSubmit();
});

form.addEventListener("change", ({ target }) => {
  if (target.name === "base") clicks.value = "";
  if (target.name) form.requestSubmit();
});

form.addEventListener("htmx:after:swap", () => {
  focus.value = form.querySelector("[data-focus]").dataset.focus;
  row.value = column.value = "";
  const given = [...new FormData(form)].filter(([, value]) => value);
  const { vary } = form.querySelector("[data-vary]").dataset;
  if (vary) given.push(["vary", vary]);
  showQuery(new URLSearchParams(given));
});
