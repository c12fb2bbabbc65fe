// The next items are already in the page, so a key shows one at once and the label follows behind.
"use strict";

// Enter or Esc leaves a note, so that the next key decides.
document.addEventListener("keydown", (event) => {
  const leaves = event.key === "Escape" || (event.key === "Enter" && !event.shiftKey);
  if (!leaves || event.isComposing || !event.target.matches("textarea[name=note]")) return;
  event.preventDefault();
  event.target.blur();
});
document.querySelector(".entry[aria-current]")?.scrollIntoView({ block: "nearest" });

function startReviewing(cards) {
  const [last, tally, bar, stalled, undo] = ["last", "tally", "progress", "stalled", "undo"].map(
    (id) => document.getElementById(id),
  );
  // The top bar's count follows along, unless it is "99+", which is no number.
  const badge = document.getElementById("to-label");
  const waitingElsewhere = Number(badge.textContent) - Number(cards.dataset.left);
  const outbox = []; // What the server has not yet confirmed, oldest first.
  const labelled = [];
  let shownAt = performance.now();
  let sending = false;

  const current = () => cards.querySelector(".question:not([hidden])");
  const unsent = () => outbox.filter((body) => body.has("item")).map((body) => body.get("item"));

  function show() {
    const mine = Number(cards.dataset.mine) + unsent().length;
    const left = Math.max(0, Number(cards.dataset.left) - unsent().length);
    tally.textContent = tally.dataset.words.replace("{mine}", mine).replace("{left}", left);
    const waiting = left + waitingElsewhere;
    if (waitingElsewhere >= 0) badge.textContent = waiting;
    badge.hidden = badge.textContent === "0" || !badge.textContent;
    bar.max = mine + left || 1;
    bar.value = mine;
    undo.querySelector("button").hidden = !mine;
    const first = cards.firstElementChild;
    if (!first || first.dataset.shown) return;
    first.hidden = false;
    first.dataset.shown = "yes";
    first.focus({ preventScroll: true });
    scrollTo(0, 0);
    shownAt = performance.now();
  }

  // The card being read stays as it is, with whatever has been typed into it.
  function take(html, afresh) {
    const page = new DOMParser().parseFromString(html, "text/html").getElementById("cards");
    Object.assign(cards.dataset, page.dataset);
    const reading = afresh ? null : current();
    const known = [...unsent(), reading?.dataset.item];
    const earlier = new Map([...cards.children].map((card) => [card.dataset.item, card]));
    for (const card of earlier.values()) if (card !== reading) card.remove();
    if (outbox.some((body) => body.has("undo"))) return;
    for (const sent of [...page.children]) {
      const card = "alreadySent" in sent.dataset ? earlier.get(sent.dataset.item) : sent;
      if (!card) continue;
      const isEnd = !card.dataset.item;
      if (isEnd ? reading || outbox.length : known.includes(card.dataset.item)) continue;
      card.hidden = true;
      cards.append(card);
    }
  }

  async function post(body) {
    const token = document.cookie.match(/(?:^|; )csrftoken=([^;]+)/)?.[1];
    if (token) body.set("csrfmiddlewaretoken", token);
    body.delete("has");
    for (const card of cards.querySelectorAll(".question")) body.append("has", card.dataset.item);
    const reply = await fetch(location.pathname, {
      method: "POST",
      body,
      headers: { Accept: "application/json" },
      signal: AbortSignal.timeout(30_000),
    });
    return reply.json(); // Any other reply, such as the sign-in page, is a failure.
  }

  async function flush() {
    if (sending) return;
    sending = true;
    stalled.hidden = !(cards.hidden = false);
    try {
      while (outbox.length) {
        const { html, refusal } = await post(outbox[0]);
        take(html, outbox.shift().has("undo"));
        if (refusal) showFailure(refusal);
        show();
      }
    } catch {
      stalled.hidden = !(cards.hidden = true);
    }
    sending = false;
  }

  document.addEventListener("submit", (event) => {
    const { target: form, submitter: button } = event;
    if (form !== undo && !cards.contains(form)) return;
    event.preventDefault();
    const body = new URLSearchParams(new FormData(form, button));
    last.hidden = form === undo;
    if (form === undo) {
      // Naming the item makes a repeated request harmless.
      body.set("undo", labelled.pop() ?? "");
      cards.replaceChildren();
    } else {
      body.set("seconds", (performance.now() - shownAt) / 1000);
      labelled.push(form.dataset.item);
      last.className = `badge ${button.value}`;
      last.textContent = button.firstElementChild.textContent;
      form.remove();
    }
    outbox.push(body);
    show();
    flush();
  });
  stalled.querySelector("button").addEventListener("click", flush);

  // A digit takes its criterion from unmarked to missed, to met, and back.
  document.addEventListener("keydown", (event) => {
    if (!isShortcut(event) || !/^[1-9]$/.test(event.key)) return;
    const group = current()?.querySelectorAll(".marks")[event.key - 1];
    const marks = [...(group?.querySelectorAll("input") ?? [])];
    const following = marks.findIndex((mark) => mark.checked) + 1;
    marks.forEach((mark, place) => (mark.checked = place === following));
  });

  addEventListener("beforeunload", (event) => outbox.length && event.preventDefault());
  addEventListener("pagehide", () => {
    const body = new URLSearchParams(new FormData(undo));
    body.set("leave", cards.dataset.leasedBy);
    navigator.sendBeacon(location.pathname, body);
  });
  show();
}

if (document.getElementById("cards")) startReviewing(document.getElementById("cards"));
