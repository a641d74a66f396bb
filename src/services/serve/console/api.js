// The server's API. The token is kept for this tab alone, and never in a cookie.

/**
 * @typedef {{id: string, name: string, tier: string, state: string, workspace: string,
 *   exit_code: number | null, created: number, served: boolean, snapshot: boolean}} Box
 * @typedef {{id: string, box: string, kind: string, summary: string, why: string | null,
 *   preview?: string | null, time: string, workspace: string}} Held
 * @typedef {{seq: number, time: string, event: string, source: string, [key: string]: any}} Entry
 * @typedef {(page: HTMLElement, signal: AbortSignal, box: string) => Promise<void>} View
 */

const KEY = "token";

export const hasToken = () => sessionStorage.getItem(KEY) !== null;

/** @param {string} token */
export const keepToken = (token) => sessionStorage.setItem(KEY, token);

export function signOut() {
  sessionStorage.removeItem(KEY);
  location.reload();
}

export class Refusal extends Error {
  status = 0;
}

/**
 * @param {string} path
 * @param {RequestInit} options
 * @param {string | null} token
 */
export async function send(path, options = {}, token = sessionStorage.getItem(KEY)) {
  const reply = await fetch(path, { ...options, headers: { Authorization: `Bearer ${token}` } });
  if (reply.ok) return reply;
  if (reply.status === 401 && hasToken()) signOut();
  throw Object.assign(new Refusal((await reply.json()).error.message), { status: reply.status });
}

/** @param {string} path */
export const get = async (path) => (await send(path)).json();

/**
 * @param {string} path
 * @param {object} body
 */
export async function post(path, body = {}) {
  const reply = await send(path, { method: "POST", body: JSON.stringify(body) });
  return reply.status === 204 ? null : reply.json();
}

/** @param {string} box */
export const boxPath = (box) => `/v1/boxes/${encodeURIComponent(box)}`;

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

/**
 * Calls `show` now, and whenever the answer changes, until the signal is given.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {(answer: any) => void} show
 */
export async function track(path, signal, show) {
  for (let shown = ""; !signal.aborted; await pause(1000)) {
    // A failure after the first answer is the server restarting; the next round may do better.
    const answer = await get(path).catch((error) => (shown ? null : Promise.reject(error)));
    const text = answer ? JSON.stringify(answer) : shown;
    if (text !== shown && !signal.aborted) show(answer);
    shown = text;
  }
}

/**
 * Passes on each new audit record of every box, and reconnects when it must.
 * @param {(box: string, record: Entry) => void} receive
 */
export async function followEvents(receive) {
  for (; ; await pause(2000)) {
    try {
      const reader = (await send("/v1/events")).body?.pipeThrough(new TextDecoderStream());
      let rest = "";
      for await (const piece of reader ?? []) {
        const lines = (rest + piece).split("\n");
        rest = lines.pop() ?? "";
        for (const { box, record } of lines.filter(Boolean).map((line) => JSON.parse(line)))
          receive(box, record);
      }
    } catch {
      // The server is away.
    }
  }
}
