// Drives `cordon mcp` with the official SDK, and prints the name of the box that did the work.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [command, usersBox, ...flags] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command, args: ["mcp", ...flags] }));

const attempt = (name, fields = {}) => client.callTool({ name, arguments: fields });
async function call(name, fields) {
  const result = await attempt(name, fields);
  assert.ok(!result.isError, result.content[0].text);
  return result.structuredContent;
}

const { tools } = await client.listTools();
assert.ok(tools.length > 0 && !tools.some((tool) => /approve|apply/.test(tool.name)));

await call("write_file", { path: "new/b.txt", content: "written\n" });
const ran = await call("run_command", { command: "cat a.txt new/b.txt | tee c.txt; exit 2" });
assert.deepEqual([ran.stdout, ran.exit_code], ["one\nwritten\n", 2]);
assert.equal((await call("read_file", { path: "c.txt" })).content, ran.stdout);
assert.equal((await call("list_folder", { path: "new" })).entries[0].name, "b.txt");
const diff = await call("show_diff");
assert.deepEqual(diff.changes.map((change) => change.path), ["c.txt", "new/b.txt"]);
assert.match(diff.patch, /^\+written$/m);
assert.equal((await call("run_command", { command: "sleep 600", timeout: 1 })).exit_code, 124);
assert.equal((await call("run_command", { command: "head -c 999999 /dev/zero" })).truncated, true);

const second = await call("create_box");
assert.equal((await attempt("read_file", { path: "c.txt" })).isError, true);
assert.equal((await attempt("read_file", { path: "a.txt", box: usersBox })).isError, true);
await call("read_file", { path: "a.txt", box: second.name });
await call("stop_box", { box: second.name });
const { boxes } = await call("list_boxes");
assert.deepEqual(boxes.map((box) => box.state), ["running", "stopped"]);

await client.close();
console.log(ran.box);
