// A field with `data-link` holds that link in full, and a `data-copy` button after the field copies it.
export function fillLinks(container) {
  for (const field of container.querySelectorAll("[data-link]")) field.value = new URL(field.dataset.link, location.href);
}

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const field = button.previousElementSibling;
  field.select();
  try {
    await navigator.clipboard.writeText(field.value);
    button.textContent = "Copied";
  } catch {
    // Over plain HTTP there is no clipboard, and a frame may be refused it. The link is selected, ready to be copied.
    button.textContent = "Now press Ctrl+C";
  }
});

fillLinks(document);
