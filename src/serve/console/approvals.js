import { get, pause, post } from "./api.js";
import { badge, button, element, find, heading, nothing, notify } from "./dom.js";

// A box chooses when its requests come and go, so it could slip one under a click that was meant
// for another. The buttons are dead for this long after the list has changed.
const SETTLE_MILLISECONDS = 700;

const queue = element("fieldset", { className: "queue" });
const cards = new Map();
let settling = 0;

/** @param {import("./api.js").Held} held */
function card(held) {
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
    "article",
    { className: "card" },
    element("p", {}, badge(held.kind, "warn"), " ", element("strong", {}, held.box), " asks:"),
    element("h2", {}, held.summary),
    held.why && element("blockquote", {}, element("small", {}, "The box says, unchecked"), held.why),
    element(
      "div",
      { className: "actions" },
      answer("Approve for this box", "approve", { scope: "box" }, "primary"),
      !["read", "limit"].includes(held.kind) && answer("Once", "approve", { scope: "once" }),
      answer("Always in this workspace", "approve", { scope: "always" }),
      answer("Reject", "reject", {}, "danger"),
    ),
  );
}

// Cards that stay are left in place, so that the keyboard's focus stays too.
async function refresh() {
  /** @type {import("./api.js").Held[]} */
  const requests = await get("/v1/approvals");
  const gone = [...cards.keys()].filter((id) => !requests.some((held) => held.id === id));
  for (const id of gone) {
    cards.get(id).remove();
    cards.delete(id);
  }
  for (const held of requests.filter(({ id }) => !cards.has(id)))
    cards.set(held.id, queue.appendChild(card(held)));
  if (gone.length) {
    queue.disabled = true;
    clearTimeout(settling);
    settling = setTimeout(() => (queue.disabled = false), SETTLE_MILLISECONDS);
  }
  Object.assign(find("#waiting"), { textContent: requests.length, hidden: !requests.length });
  document.title = requests.length ? `(${requests.length}) Cordon` : "Cordon";
}

export async function followApprovals() {
  for (; ; await pause(1000)) await refresh().catch(() => {});
}

/** @type {import("./api.js").View} */
export async function showApprovals(page) {
  const about = "What boxes have asked for, oldest first. Cordon writes each summary.";
  page.append(heading("Approvals", about), queue, nothing("No request is waiting."));
  await refresh();
}
