import { boxPath, post, track } from "./api.js";
import { badge, button, code, element, heading, nothing, table } from "./dom.js";

/** @param {import("./api.js").Box} box */
function cells(box) {
  const isRunning = box.state === "running";
  const state = isRunning || box.exit_code === null ? box.state : `exited ${box.exit_code}`;
  const links = element(
    "span",
    { className: "actions" },
    element("a", { href: `#diff/${box.id}`, ariaLabel: `Diff of ${box.name}` }, "Diff"),
    element("a", { href: `#audit/${box.id}`, ariaLabel: `Audit of ${box.name}` }, "Audit"),
    isRunning && button("Stop", () => post(`${boxPath(box.id)}/stop`), "plain"),
  );
  return [
    element("strong", {}, box.name),
    badge(state, isRunning ? "good" : "plain"),
    box.tier,
    box.snapshot ? code(box.workspace) : "empty",
    new Date(box.created * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
    links,
  ];
}

/** @type {import("./api.js").View} */
export function showBoxes(page, signal) {
  const list = element("div");
  page.append(heading("Boxes", "Every box of this user, newest first."), list);
  return track("/v1/boxes", signal, (boxes) =>
    list.replaceChildren(
      boxes.length
        ? table(["Name", "State", "Tier", "Workspace", "Created", "Review"], boxes.map(cells))
        : nothing("No box yet. Start one with cordon run, or through the API."),
    ),
  );
}
