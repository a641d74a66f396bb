import { boxPath, get, post } from "./api.js";
import { badge, button, code, element, heading, nothing, notify } from "./dom.js";
import { readPatch } from "./patch.js";

/**
 * @typedef {{path: string, old_path: string | null, status: string, hazard: string | null}} Change
 * @typedef {import("./patch.js").Pair} Pair
 */

/**
 * @param {import("./patch.js").Line | undefined} line
 * @param {string} className
 */
const half = (line, className) => [
  element("td", { className: `number ${line ? className : "void"}` }, line && String(line.number)),
  element("td", { className: `text ${line ? className : "void"}` }, line?.text),
];

/** @param {Pair[]} pairs */
function sideBySide(pairs) {
  const body = element("tbody");
  for (const pair of pairs) {
    const cells =
      "note" in pair
        ? [element("td", { className: "note", colSpan: 4 }, pair.note)]
        : [
            ...half(pair.before, pair.changed ? "removed" : "same"),
            ...half(pair.after, pair.changed ? "added" : "again"),
          ];
    body.append(element("tr", {}, ...cells));
  }
  const columns = [0, 1, 2, 3].map(() => element("col"));
  return element("table", { className: "lines" }, element("colgroup", {}, ...columns), body);
}

/**
 * @param {Change} change
 * @param {Pair[]} pairs
 * @param {HTMLElement | false} choice
 */
function fileCard(change, pairs, choice) {
  const name = change.old_path ? `${change.old_path} → ${change.path}` : change.path;
  const label = choice && element("label", {}, choice, change.hazard ? "Accept" : "Include");
  return element(
    "article",
    { className: change.hazard ? "file hazard" : "file" },
    element("div", {}, element("h2", {}, code(name)), badge(change.status, "plain"), label),
    change.hazard && element("p", {}, badge("hazard", "warn"), ` ${change.hazard}`),
    sideBySide(pairs),
  );
}

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** @param {Change} change */
const headingOf = (change) => `a/${change.old_path ?? change.path} b/${change.path}`;

/** @param {string | null} patch */
const sectionsOf = (patch) => Map.groupBy(readPatch(patch ?? ""), (section) => section.heading);

/**
 * The browser remembers each path that the user unticks, or the next drawing of the diff would tick
 * it again. A ticked hazard is not remembered: its content may have changed by then.
 * @param {string} box
 * @param {Change} change
 */
function checkbox(box, change) {
  const keys = [change.path, change.old_path].flatMap((path) => (path ? `${box}/${path}` : []));
  const wasUnticked = keys.some((key) => localStorage.getItem(key));
  const choice = element("input", { type: "checkbox", checked: !change.hazard && !wasUnticked });
  choice.addEventListener("change", () => {
    for (const key of keys)
      if (choice.checked) localStorage.removeItem(key);
      else localStorage.setItem(key, "unticked");
  });
  return choice;
}

/**
 * @param {string} id
 * @param {{digest: string, left_out: {path: string}[]}} diff
 * @param {Map<Change, HTMLInputElement>} choices
 */
async function apply(id, diff, choices) {
  const all = [...choices.keys()];
  const chosen = all.filter((change) => choices.get(change)?.checked);
  const left = [...all.filter((change) => !chosen.includes(change)), ...diff.left_out];
  /** @type {(change: {path: string, old_path?: string | null}) => string[]} */
  const paths = (change) =>
    [change.path, change.old_path].flatMap((path) => (path ? `./${path}` : []));
  const exclude = left.flatMap(paths);
  // An escaped name is not the real one: it would exclude nothing, and the file would be applied.
  const odd = exclude.find((path) => /\\x[89a-f][0-9a-f]/.test(path));
  if (odd) throw new Error(`${odd} is not UTF-8; leave it out with cordon apply --exclude`);
  const outcome = await post(`${boxPath(id)}/apply`, {
    digest: diff.digest,
    accept: chosen.filter((change) => change.hazard).flatMap(paths),
    exclude,
  });
  dispatchEvent(new HashChangeEvent("hashchange"));
  notify(`Applied ${outcome.files} of ${all.length}. To take it back: cordon undo ${outcome.box}`);
}

/** @type {import("./api.js").View} */
export async function showDiff(page, _signal, id) {
  const [box, diff] = await Promise.all([get(boxPath(id)), get(`${boxPath(id)}/diff`)]);
  /** @type {Change[]} */
  const changes = [...diff.changes].sort((a, b) => Number(!a.hazard) - Number(!b.hazard));
  const sections = new Map([...sectionsOf(diff.patch), ...sectionsOf(diff.text_patch)]);
  const isShown = diff.patch !== null && diff.text_patch !== null;
  const canApply = changes.length > 0 && isShown && (box.snapshot || !box.served);
  const choices = new Map();
  const hazards = changes.filter((change) => change.hazard).length;
  const about = `${counted(changes.length, "change")}, ${counted(hazards, "hazard")}. `;
  page.append(
    heading(
      `Diff of ${box.name}`,
      element("span", {}, about, canApply && "Ticked changes go to ", canApply && code(box.workspace)),
      canApply && button("Apply", () => apply(id, diff, choices), "primary"),
    ),
  );
  if (!isShown) page.append(nothing(`Too large to show. Use cordon diff ${box.name}`));
  else if (!changes.length) page.append(nothing("This box has no changes."));
  for (const { path, why } of diff.left_out) page.append(nothing(`Left out: ${path}: ${why}`));
  for (const change of changes) {
    const choice = checkbox(box.id, change);
    const pairs = sections.get(headingOf(change))?.flatMap((section) => section.pairs) ?? [];
    choices.set(change, choice);
    page.append(fileCard(change, pairs, canApply && choice));
  }
  // Nothing that would be applied goes unshown, even under a name that is not UTF-8.
  for (const change of changes) sections.delete(headingOf(change));
  for (const [path, parts] of sections) {
    const change = { path, old_path: null, status: "patch", hazard: null };
    page.append(fileCard(change, parts.flatMap((part) => part.pairs), false));
  }
}
