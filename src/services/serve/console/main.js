import { hasToken, keepToken, send, signOut } from "./api.js";
import { followApprovals, showApprovals } from "./approvals.js";
import { showBoxes } from "./boxes.js";
import { showDiff } from "./diff.js";
import { code, element, find, notify } from "./dom.js";
import { showMatrix } from "./matrix.js";
import { followTraffic, showAudit, showTraffic } from "./record.js";

/** @type {Map<string, import("./api.js").View>} */
const VIEWS = new Map([
  ["boxes", showBoxes],
  ["traffic", showTraffic],
  ["approvals", showApprovals],
  ["matrix", showMatrix],
  ["diff", showDiff],
  ["audit", showAudit],
]);

let leaving = new AbortController();

function showView() {
  const [name, box = ""] = (location.hash.slice(1) || "boxes").split("/");
  leaving.abort();
  leaving = new AbortController();
  for (const link of find("nav").querySelectorAll("a"))
    link.ariaCurrent = link.hash === `#${box ? "boxes" : name}` ? "page" : null;
  const page = element("div");
  notify("");
  find("main").replaceChildren(page);
  find("main").focus({ preventScroll: true });
  (VIEWS.get(name) ?? showBoxes)(page, leaving.signal, box).catch(notify);
}

function start() {
  find("nav").hidden = find("#sign-out").hidden = false;
  find("#sign-out").addEventListener("click", signOut);
  addEventListener("hashchange", showView);
  followApprovals();
  followTraffic();
  showView();
}

/** @param {string} token */
async function signIn(token) {
  const { role } = await (await send("/v1/server", {}, token)).json();
  if (role !== "approver") throw new Error("That is the client's token. Add --approver.");
  keepToken(token);
  start();
}

function askForToken() {
  const field = element("input", { type: "password", required: true, autocomplete: "off" });
  const form = element(
    "form",
    { className: "card" },
    element("h1", {}, "Sign in"),
    element("p", {}, "Paste what ", code("cordon token --approver"), " prints."),
    element("label", {}, "Token", field),
    element("button", { className: "primary" }, "Sign in"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    signIn(field.value.trim()).catch(notify);
  });
  find("main").replaceChildren(form);
  field.focus();
}

if (hasToken()) start();
else askForToken();
