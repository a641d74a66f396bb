// Builds the page from nodes. Nothing is ever parsed as markup, so a box's text stays text.

/** @typedef {Node | string | null | false | undefined} Child */

const UNSEEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/**
 * Spells out the characters that could hide text or reorder it.
 * @param {string} text
 */
function visible(text) {
  return text.replace(UNSEEN, (mark) =>
    mark === "\t" ? mark : `\\u${mark.codePointAt(0)?.toString(16).padStart(4, "0")}`,
  );
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children)
    if (child) node.append(typeof child === "string" ? visible(child) : child);
  return node;
}

/**
 * @param {string} text
 * @param {"good" | "bad" | "warn" | "plain"} tone
 */
export const badge = (text, tone) => element("span", { className: `badge ${tone}` }, text);

/** @param {string} text */
export const code = (text) => element("code", {}, text);

/** @param {string} text */
export const nothing = (text) => element("p", { className: "nothing" }, text);

/**
 * @param {string} title
 * @param {Child} about
 * @param {Child[]} actions
 */
export function heading(title, about, ...actions) {
  const words = element("div", {}, element("h1", {}, title), element("p", {}, about));
  return element("div", { className: "heading" }, words, ...actions);
}

/**
 * @param {string[]} titles
 * @param {Child[]} cells
 */
export function row(titles, cells) {
  const labelled = cells.map((content, index) => {
    const cell = element("td", {}, content);
    cell.dataset.label = titles[index];
    return cell;
  });
  return element("tr", {}, ...labelled);
}

/**
 * @param {string[]} titles
 * @param {Child[][]} rows
 */
export function table(titles, rows) {
  const head = element("tr", {}, ...titles.map((title) => element("th", { scope: "col" }, title)));
  const body = element("tbody");
  for (const cells of rows) body.append(row(titles, cells));
  return element("table", { className: "list" }, element("thead", {}, head), body);
}

/** @param {string} selector */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * @param {unknown} message an Error for a failure; "" clears the notice
 */
export function notify(message) {
  const notice = find("#notice");
  const text = message instanceof Error ? message.message : String(message);
  notice.replaceChildren(...text.split("\n").map((line) => element("span", {}, line)));
  notice.className = message instanceof Error ? "bad" : "good";
  notice.hidden = !text;
}

/**
 * A button that cannot be pressed twice at once, and that reports its failure.
 * @param {string} label
 * @param {() => Promise<unknown>} act
 */
export function button(label, act, className = "") {
  const node = element("button", { type: "button", className }, label);
  node.addEventListener("click", async () => {
    if (node.ariaDisabled) return;
    node.ariaDisabled = "true";
    await act().catch(notify);
    node.ariaDisabled = null;
  });
  return node;
}
