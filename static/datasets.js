// Markup opts in by attribute:
//   data-inserts, data-into  a button that puts {{name}} at the cursor, in the last used field of that name
//   data-submits="id"        a change inside clicks that button
//   data-priced              a form whose cost is withdrawn once anything in it is edited
//   data-guarded             a form that marks edits, and warns before they are left unsaved
"use strict";

let hasUnsaved = false;
const lastUsed = new Map();

document.addEventListener("focusin", ({ target }) => lastUsed.set(target.name, target));

document.addEventListener("click", ({ target }) => {
  const { inserts, into } = target.closest("[data-inserts]")?.dataset ?? {};
  if (!inserts) return;
  const field = lastUsed.get(into) ?? [...document.getElementsByName(into)].at(-1);
  field.setRangeText(`{{${inserts}}}`, field.selectionStart, field.selectionEnd, "end");
  field.focus();
  field.dispatchEvent(new Event("input", { bubbles: true }));
});

document.addEventListener("change", ({ target }) => {
  const id = target.closest("[data-submits]")?.dataset.submits;
  if (id) document.getElementById(id).click();
});

document.addEventListener("input", ({ target }) => {
  if (target.closest("[data-priced]") && !target.closest("[hx-post]")) {
    target.form.querySelector("[data-quote]")?.remove();
    target.form.querySelector("[data-reprice]").hidden = false;
  }
  if (target.closest("[data-guarded]")) {
    target.classList.toggle("edited", target.value !== target.defaultValue);
    hasUnsaved = Boolean(target.form.querySelector(".edited"));
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.target.closest("[data-guarded]")?.requestSubmit();
  }
});

document.addEventListener("submit", ({ target }) => {
  if (target.matches("[data-guarded]")) hasUnsaved = false;
});
window.addEventListener("beforeunload", (event) => hasUnsaved && event.preventDefault());
