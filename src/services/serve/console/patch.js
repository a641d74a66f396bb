// Reads git's patch into pairs of lines. Git marks every line of content, so a file cannot pass
// for a heading.

/**
 * @typedef {{number: number, text: string}} Line
 * @typedef {{note: string} | {before?: Line, after?: Line, changed: boolean}} Pair
 * @typedef {{heading: string, pairs: Pair[]}} Section
 */

const ESCAPES = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };
const WORTH_A_NOTE = /^(old mode|new mode|new file mode 1(00755|20000)|GIT binary|Binary files)/;

/** @param {string} heading */
function unquote(heading) {
  const bytes = [];
  for (const [, octal, letter, plain] of heading.matchAll(/\\([0-7]{3})|\\(.)|"|([^\\"]+)/gs)) {
    const text = plain ?? ESCAPES[/** @type {"n"} */ (letter)] ?? letter ?? "";
    bytes.push(...(octal ? [parseInt(octal, 8)] : new TextEncoder().encode(text)));
  }
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(Uint8Array.from(bytes));
}

/**
 * @param {string} hunk without its opening "@@ "
 * @param {Pair[]} pairs
 */
function readHunk(hunk, pairs) {
  const [range, ...lines] = hunk.split("\n");
  let [before, after] = [/-(\d+)/, /\+(\d+)/].map((start) => Number(start.exec(range)?.[1]));
  let open = pairs.push({ note: `@@ ${range}` });
  for (const line of lines) {
    const text = line.slice(1);
    if (line[0] === "-") pairs.push({ before: { number: before++, text }, changed: true });
    else if (line[0] === "+")
      pairs[open] = { ...pairs[open++], after: { number: after++, text }, changed: true };
    else if (line[0] === " ")
      open = pairs.push({
        before: { number: before++, text },
        after: { number: after++, text },
        changed: false,
      });
    else if (line) open = pairs.push({ note: line });
  }
}

/**
 * @param {string} patch
 * @returns {Section[]} each headed "a/OLD b/NEW"
 */
export function readPatch(patch) {
  return `\n${patch}`
    .split("\ndiff --git ")
    .slice(1)
    .map((section) => {
      const [head, ...hunks] = section.split("\n@@ ");
      const [heading, ...lines] = head.split("\n");
      /** @type {Pair[]} */
      const pairs = lines.filter((line) => WORTH_A_NOTE.test(line)).map((note) => ({ note }));
      for (const hunk of hunks) readHunk(hunk, pairs);
      return { heading: unquote(heading), pairs };
    });
}
