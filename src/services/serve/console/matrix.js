import { Refusal, get, post } from "./api.js";
import { badge, button, element, heading, nothing, table } from "./dom.js";

/**
 * @typedef {{label: string, measured: boolean, reason: string | null, blocked: number,
 *   total: number, attempts: {id: string, verdict: string}[]}} Target
 */

/** @type {Record<string, "good" | "bad" | "warn">} */
const TONES = { BLOCKED: "good", OPEN: "bad", ERROR: "warn" };

/** @param {{kernel: string, targets: Target[]}} matrix */
function results({ kernel, targets }) {
  const measured = targets.filter((target) => target.measured);
  const probes = measured[0]?.attempts.map((attempt) => attempt.id) ?? [];
  const rows = measured.map((target) => [
    element("strong", {}, target.label),
    `${target.blocked} of ${target.total}`,
    ...target.attempts.map(({ verdict }) => badge(verdict, TONES[verdict] ?? "plain")),
  ]);
  const rest = targets.filter((target) => !target.measured);
  return [
    table(["Target", "Blocked", ...probes], rows),
    element("p", { className: "aside" }, `Measured on Linux ${kernel}.`),
    table(["Not measured", "Why"], rest.map((target) => [target.label, target.reason])),
  ];
}

/** @type {import("./api.js").View} */
export async function showMatrix(page) {
  const body = element("div");
  async function measure() {
    body.replaceChildren(nothing("Running the probes. This can take a minute."));
    body.replaceChildren(...results(await post("/v1/matrix")));
  }
  const about = "The same probes in each sandbox on this machine, each against its own canary.";
  page.append(heading("Matrix", about, button("Measure", measure, "primary")), body);
  try {
    body.append(...results(await get("/v1/matrix")));
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 404)) throw error;
    body.append(nothing("Nothing has been measured since the server started."));
  }
}
