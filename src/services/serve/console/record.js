// Live traffic, and one box's audit trail.
import { boxPath, followEvents, get } from "./api.js";
import { badge, button, code, element, heading, nothing, row, table } from "./dom.js";

/** @typedef {import("./api.js").Entry} Entry */

const TRAFFIC_ROWS = 500;
const PAGE_RECORDS = 1000;
const TRAFFIC_TITLES = ["Time", "Box", "Outcome", "Request", "Why"];
const AUDIT_TITLES = ["#", "Time", "Event", "Details"];
const COMMON_KEYS = ["seq", "time", "event", "source", "mac"];

const traffic = table(TRAFFIC_TITLES, []);

/** @param {Entry} record */
const clock = (record) => element("time", {}, new Date(record.time).toLocaleTimeString());

/** @param {Entry} record */
function target({ method, scheme, host, port, path }) {
  const isUsual = method && port === (scheme === "http" ? 80 : 443);
  const start = method ? `${method} ${scheme}://` : "tunnel ";
  return `${start}${host ?? ""}${isUsual ? "" : `:${port}`}${path ?? ""}`;
}

/**
 * The box chose these names. In quotes, they cannot pass for the rest of the line.
 * @param {Entry} record
 */
const names = ({ model, tools }) =>
  (typeof model === "string" ? `, model ${JSON.stringify(model)}` : "") +
  (tools?.length ? `, tools ${JSON.stringify(tools)}` : "");

/** @param {Entry} record */
const request = (record) => code(target(record) + names(record));

/** @param {Entry} record */
function tokens(record) {
  const cached = record.cache_read_tokens ? ` (${record.cache_read_tokens} cached)` : "";
  const counts = `${record.input_tokens} tokens in${cached}, ${record.output_tokens} out`;
  const estimate = record.estimated_requests > 0 && badge("estimated", "warn");
  return element("span", {}, estimate, " ", code(counts + names(record)));
}

/** @param {Entry} record */
const outcome = ({ action }) => badge(action, action === "allowed" ? "good" : "bad");

export function followTraffic() {
  const body = traffic.tBodies[0];
  return followEvents((box, record) => {
    if (record.event !== "request") return;
    const why = record.reason ?? [record.rule, record.secret].filter(Boolean).join(", secret ");
    const name = element("strong", {}, box);
    const cells = [clock(record), name, outcome(record), request(record), why];
    body.prepend(row(TRAFFIC_TITLES, cells));
    body.rows[TRAFFIC_ROWS]?.remove();
  });
}

/** @type {import("./api.js").View} */
export async function showTraffic(page) {
  const about = "Requests from every box since this page was opened, newest first.";
  page.append(heading("Traffic", about), traffic, nothing("No request yet."));
}

/** @param {Entry} record */
function details(record) {
  if (record.event === "request") return element("span", {}, outcome(record), " ", request(record));
  if (record.event === "usage") return tokens(record);
  const fields = Object.entries(record).filter(([key]) => !COMMON_KEYS.includes(key));
  const text = fields.map(([key, value]) => `${key}: ${JSON.stringify(value)}`).join(", ");
  if (text.length <= 160) return code(text);
  return element("details", {}, element("summary", {}, code(`${text.slice(0, 80)}…`)), code(text));
}

/** @param {Entry} record */
function auditCells(record) {
  const claim = record.source === "box" && badge("box's claim", "warn");
  const event = element("strong", {}, record.event, " ", claim);
  return [String(record.seq), clock(record), event, details(record)];
}

/** @type {import("./api.js").View} */
export async function showAudit(page, _signal, id) {
  const path = boxPath(id);
  const [box, verdict] = await Promise.all([get(path), get(`${path}/audit/verify`)]);
  const about = verdict.valid
    ? element("span", {}, badge("verified", "good"), ` The chain of ${verdict.records} records holds.`)
    : element("span", {}, badge("broken", "bad"), ` ${verdict.error}`);
  const trail = table(AUDIT_TITLES, []);
  let from = 0;
  async function load() {
    /** @type {Entry[]} */
    const records = await get(`${path}/audit?from=${from}`);
    for (const record of records) {
      trail.tBodies[0].append(row(AUDIT_TITLES, auditCells(record)));
      from = record.seq + 1;
    }
    more.textContent = records.length === PAGE_RECORDS ? "Show more" : "Look for new records";
  }
  const more = button("", load);
  page.append(heading(`Audit trail of ${box.name}`, about), trail, more);
  await load();
}
