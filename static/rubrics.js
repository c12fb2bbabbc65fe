// The rubric editor. A form with data-saves is saved as it is typed; htmx does the sending.
"use strict";

const byId = (id) => document.getElementById(id);
const [preview, saving, variables, publishing] = ["preview", "saving", "variables", "publishing"].map(byId);
const typed = (field) => field.dispatchEvent(new Event("input", { bubbles: true }));

// Saving. Each form that is ahead of the server maps to whether a request has all that it holds.
const unsaved = new Map();
function showSaving(failed = false) {
  for (const form of unsaved.keys()) if (!form.isConnected) unsaved.delete(form);
  saving.textContent = saving.dataset[failed ? "unsaved" : unsaved.size ? "saving" : "saved"];
}
document.addEventListener("input", ({ target }) => {
  if (!target.form?.matches("[data-saves]")) return;
  unsaved.set(target.form, false);
  showSaving();
});
document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (!detail.elt.matches("[data-saves]")) return;
  if (unsaved.has(detail.elt)) unsaved.set(detail.elt, true);
  // htmx would send the last button again with a later keystroke.
  const button = detail.triggeringEvent?.submitter;
  for (const name of ["action", "overwrite"]) detail.formData.delete(name);
  if (button?.name) detail.formData.set(button.name, button.value);
});
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  const form = detail.requestConfig.elt;
  const worked = detail.xhr.status >= 200 && detail.xhr.status < 300;
  if (worked && form.matches("[data-clears]")) form.reset();
  if (worked && form.closest("#adding")) byId("adding").open = false;
  if (!form.matches("[data-saves]")) return;
  if (worked && unsaved.get(form)) unsaved.delete(form);
  showSaving(!worked);
});
addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

// Where all must hold, counting and having to pass are one and the same.
function nameRoles() {
  const rule = byId("rule").value;
  for (const select of document.querySelectorAll("select[name=role]")) {
    const [counts, required] = select.options;
    counts.text = counts.dataset[rule];
    counts.hidden = rule === "all" && required.selected;
    required.hidden = rule === "all" && !required.selected;
  }
}
byId("rule").addEventListener("input", nameRoles);
nameRoles();

// Reordering.
document.addEventListener("keydown", (event) => {
  const way = event.altKey && { ArrowUp: "up", ArrowDown: "down" }[event.key];
  const button = way && event.target.closest(".criterion")?.querySelector(`[value=${way}]`);
  if (!button) return;
  event.preventDefault();
  button.click();
});
document.addEventListener("criterion-moved", ({ target, detail }) => {
  const card = target.closest(".criterion");
  // The neighbour is what moves, so that the focus stays where it is.
  if (detail.by < 0) card.after(card.previousElementSibling ?? "");
  else card.before(card.nextElementSibling ?? "");
  card.scrollIntoView({ block: "nearest" });
});

// The test's variables follow the focus from field to field.
let field;
document.addEventListener("focusin", ({ target }) => {
  if (!target.matches("[data-takes-variables]")) return;
  (field = target).after(variables);
  variables.hidden = false;
});
variables.addEventListener("click", ({ target }) => {
  if (!target.value) return;
  field.setRangeText(`{{${target.value}}}`, field.selectionStart, field.selectionEnd, "end");
  field.focus();
  typed(field);
});

// The preview is drawn afresh each time, and keeps its open sections.
let sections = [];
let poll;
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.target.contains(variables)) document.body.append(Object.assign(variables, { hidden: true }));
  if (detail.target === preview) sections = [...preview.querySelectorAll("details[id]")];
});
document.addEventListener("htmx:afterSwap", ({ target, detail }) => {
  nameRoles();
  if (target === publishing && !publishing.open) publishing.showModal();
  if (detail.target !== preview) return;
  for (const { id, open } of sections) byId(id)?.toggleAttribute("open", open);
  clearTimeout(poll);
  if (preview.querySelector("[data-polls]")) poll = setTimeout(() => redraw(), 600);
});

// Not at the swap: until htmx has taken the new card in, what is typed there would not be saved.
document.addEventListener("htmx:load", ({ target }) => {
  const added = target.closest("[data-new]") ?? target.querySelector("[data-new]");
  added?.removeAttribute("data-new");
  added?.querySelector(".criterion-fields :is(textarea, input), [name^=member]")?.focus();
});

// If a swap takes away what had the focus, it goes to its like, or else to what held it.
let focused;
document.addEventListener("htmx:beforeSwap", () => {
  const element = document.activeElement;
  if (element === document.body) return;
  const holders = [];
  for (let each = element; each; each = each.parentElement) if (each.id) holders.push(each.id);
  focused = { element, holders, card: element.closest(".criterion") };
});
document.addEventListener("htmx:afterSettle", () => {
  if (!focused || focused.element.isConnected) return;
  const { element, holders, card } = focused;
  focused = null;
  if (document.activeElement !== document.body) return;
  const holder = (card && !byId(card.id) ? ["adding"] : holders).map(byId).find((each) => each?.checkVisibility());
  if (!holder) return;
  const opensOutput = element.matches("[data-previews][href*='cell=']");
  const likes = [...holder.querySelectorAll(element.tagName)].filter((each) => each.isEqualNode(element));
  const next = (opensOutput && byId("opened")) || (likes.length === 1 ? likes[0] : holder);
  const control = next.matches("details") ? next.querySelector("summary") : next;
  if (control.tabIndex < 0) control.tabIndex = -1;
  control.focus({ preventScroll: !opensOutput });
});

// One request at a time. A view that is asked for meanwhile waits here for the next.
let wanted;
function redraw(view) {
  wanted = view ?? wanted;
  htmx.trigger(preview, "preview-due");
}
preview.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.elt !== preview || !wanted) return;
  for (const name of [...detail.formData.keys()]) detail.formData.delete(name);
  for (const [name, value] of wanted) detail.formData.set(name, value);
  wanted = null;
});
preview.addEventListener("change", ({ target: { form } }) => form?.id === "place" && redraw(new FormData(form)));

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-previews]");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    const view = new URLSearchParams(link.search);
    if (!view.has("all")) preview.querySelector(".summary").scrollIntoView({ block: "nearest" });
    redraw(view);
  }
  const { passMark, closes } = event.target.dataset;
  if (passMark) {
    const { rule, threshold } = byId("settings").elements;
    [rule.value, threshold.value] = ["score", passMark];
    typed(rule);
  }
  if (closes !== undefined) event.preventDefault();
  if (closes !== undefined || event.target.closest("#publishing a[href^='#']")) publishing.close();
});
