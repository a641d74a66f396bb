// A box chooses when its requests come and go, so it could slip one under a click or a key that was
// meant for another. Two rules prevent that:
// - A card whose request has gone keeps its place and the focus, until the user clears it.
// - A card takes a press only if it had stood still on the screen before the press began.
import { get, pause, post } from "./api.js";
import { badge, button, element, find, heading, nothing, notify } from "./dom.js";

const SETTLE_MILLISECONDS = 1000;

/** @typedef {{node: HTMLElement, actions: HTMLElement, place: string, since: number}} Card */

const queue = element("div", { className: "queue" });
/** @type {Map<string, Card>} */
const cards = new Map();

/**
 * All that a card shows, so that a request which changed would get a new card.
 * @param {import("./api.js").Held} held
 */
const keyOf = ({ id, box, kind, summary, why, preview }) =>
  JSON.stringify([id, box, kind, summary, why, preview]);

/** @param {Card} card */
const isGone = (card) => card.node.classList.contains("gone");

/**
 * Measures where the buttons are, because anything above them can move them.
 * @param {Card} card
 * @returns {boolean} whether the card takes a press now
 */
function updateLiveness(card) {
  const place = JSON.stringify([card.actions.getBoundingClientRect(), isGone(card)]);
  if (place !== card.place) Object.assign(card, { place, since: performance.now() });
  const isLive = !isGone(card) && performance.now() - card.since >= SETTLE_MILLISECONDS;
  card.actions.ariaDisabled = isLive ? null : "true";
  return isLive;
}

/**
 * A press that is dropped starts the wait again, so no run of presses can outlast the wait.
 * @param {Card} card
 */
function dropEarlyPresses(card) {
  let beganEarly = false;
  /** @param {Event} event */
  const onBegin = (event) => {
    beganEarly = !updateLiveness(card) || (event instanceof KeyboardEvent && event.repeat);
  };
  /** @param {Event} event */
  const onClick = (event) => {
    if (beganEarly || !updateLiveness(card)) {
      event.stopPropagation();
      card.since = performance.now();
      updateLiveness(card);
    }
    beganEarly = false;
  };
  card.actions.addEventListener("pointerdown", onBegin);
  card.actions.addEventListener("keydown", onBegin);
  card.actions.addEventListener("click", onClick, { capture: true });
}

/** @param {import("./api.js").Held} held */
function actionsFor(held) {
  /** @type {(label: string, verb: string, body: object, className?: string) => HTMLElement} */
  const answer = (label, verb, body, className) =>
    button(
      label,
      async () => {
        await post(`/v1/approvals/${encodeURIComponent(held.id)}/${verb}`, body);
        notify(`${verb === "approve" ? "Approved" : "Rejected"}: ${held.summary}`);
        await refresh();
      },
      className,
    );
  return element(
    "div",
    { className: "actions", role: "group", ariaDisabled: "true" },
    answer("Approve for this box", "approve", { scope: "box" }, "primary"),
    !["read", "limit", "tool", "sudo"].includes(held.kind) &&
      answer("Once", "approve", { scope: "once" }),
    answer("Always in this workspace", "approve", { scope: "always" }),
    answer("Reject", "reject", {}, "danger"),
  );
}

/** @param {string} preview */
function previewOf(preview) {
  const about = "The start of what it would send, in the box's own bytes. A long one scrolls.";
  const bytes = element("code", { className: "preview", tabIndex: 0 }, preview);
  return element("blockquote", {}, element("small", {}, about), bytes);
}

/** @param {import("./api.js").Held} held */
function addCard(held) {
  const actions = actionsFor(held);
  const node = element(
    "article",
    { className: "card" },
    element("p", {}, badge(held.kind, "warn"), " ", element("strong", {}, held.box), " asks:"),
    element("h2", {}, held.summary),
    held.why && element("blockquote", {}, element("small", {}, "The box says, unchecked"), held.why),
    held.preview && previewOf(held.preview),
    actions,
    badge("No longer waiting", "plain"),
  );
  const card = { node, actions, place: "", since: 0 };
  dropEarlyPresses(card);
  cards.set(keyOf(held), card);
  queue.append(node);
}

/** Removes the cards of requests that have gone, and makes the others wait again. */
function clearGone() {
  for (const [key, card] of cards) {
    card.place = "";
    if (!isGone(card)) continue;
    card.node.remove();
    cards.delete(key);
  }
}

async function refresh() {
  /** @type {import("./api.js").Held[]} */
  const requests = await get("/v1/approvals");
  const waiting = new Set(requests.map(keyOf));
  for (const [key, card] of cards) card.node.classList.toggle("gone", !waiting.has(key));
  for (const held of requests) if (!cards.has(keyOf(held))) addCard(held);
  if (!queue.isConnected || document.hidden) clearGone();
  Object.assign(find("#waiting"), { textContent: requests.length, hidden: !requests.length });
  document.title = requests.length ? `(${requests.length}) Cordon` : "Cordon";
}

export async function followApprovals() {
  document.addEventListener("visibilitychange", clearGone);
  for (; ; await pause(1000)) await refresh().catch(() => {});
}

/** @type {import("./api.js").View} */
export async function showApprovals(page, signal) {
  const about = "What boxes have asked for, oldest first. Cordon writes each summary.";
  const clear = button("Clear finished", async () => clearGone());
  clearGone();
  page.append(heading("Approvals", about, clear), queue, nothing("No request is waiting."));
  await refresh();
  for (; !signal.aborted; await new Promise(requestAnimationFrame)) cards.forEach(updateLiveness);
}
