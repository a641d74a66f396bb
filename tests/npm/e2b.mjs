// Each supported call of E2B's SDK, which is told only the three E2B_ variables.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Sandbox } from "e2b";

const sandbox = await Sandbox.create({ envs: { MADE: "early" }, metadata: { "a key": "x=1&y" } });
const { commands, files, pty } = sandbox;
after(() => sandbox.kill());

async function until(probe) {
  for (const end = Date.now() + 60_000; !(await probe()); await sleep(50))
    assert.ok(Date.now() < end, `gave up waiting for ${probe}`);
}

const ids = (sandboxes) => sandboxes.map((one) => one.sandboxId);

test("connect, list, timeouts and kill", async () => {
  const other = await Sandbox.create({ timeoutMs: 600_000 });
  const again = await Sandbox.connect(other.sandboxId);
  await other.files.write("/tmp/mark", "same box");
  assert.equal(await again.files.read("/tmp/mark"), "same box");
  assert.equal(await files.exists("/tmp/mark"), false);

  const info = await other.getInfo();
  assert.ok(Math.abs(info.endAt - info.startedAt - 600_000) < 60_000);
  const query = { metadata: { "a key": "x=1&y" } };
  assert.deepEqual(ids(await Sandbox.list({ query }).nextItems()), [sandbox.sandboxId]);
  const pages = Sandbox.list({ limit: 1 });
  const listed = [...(await pages.nextItems()), ...(await pages.nextItems())];
  assert.deepEqual(ids(listed).sort(), ids([sandbox, other]).sort());
  assert.equal(pages.hasNext, false);

  assert.equal(await other.isRunning(), true);
  assert.equal(await other.kill(), true);
  assert.equal(await other.kill(), false);
  assert.equal(await other.isRunning(), false);
  await assert.rejects(other.commands.run("true"), /was not found/);
  await assert.rejects(Sandbox.connect(other.sandboxId), /not found/);

  const brief = await Sandbox.create({ allowInternetAccess: false });
  await brief.setTimeout(1000);
  await until(async () => !(await brief.isRunning()));
});

test("commands in the foreground", async () => {
  let streamed = "";
  const result = await commands.run("echo $MADE $NOW; pwd; echo é >&2", {
    envs: { NOW: "late" },
    cwd: "/tmp",
    onStdout: (text) => (streamed += text),
  });
  assert.deepEqual([result.stdout, result.stderr], ["early late\n/tmp\n", "é\n"]);
  assert.equal(streamed, result.stdout);
  assert.equal((await commands.run("cat; pwd; echo ~")).stdout, "/home/user\n/home/user\n");
  assert.equal((await commands.run("yes | head -c 5000000")).stdout.length, 5_000_000);
  await assert.rejects(commands.run("exit 7"), { name: "CommandExitError", exitCode: 7 });
  await assert.rejects(commands.run("true", { cwd: "/nowhere" }), /does not exist/);
  await assert.rejects(commands.run("sleep 600", { timeoutMs: 1000 }), { name: "TimeoutError" });
  await until(async () => (await commands.list()).length === 0);
});

test("commands in the background, with input and signals", async () => {
  const cat = await commands.run("cat", { background: true, stdin: true });
  assert.deepEqual((await commands.list()).map((one) => one.pid), [cat.pid]);
  await cat.disconnect();
  const joined = await commands.connect(cat.pid);
  await commands.sendStdin(cat.pid, "one ");
  const input = commands.streamInput(cat.pid);
  await input.send("two ");
  await until(() => joined.stdout === "one two ");
  await input.close();
  await commands.closeStdin(cat.pid);
  assert.equal((await joined.wait()).exitCode, 0);

  const sleeper = await commands.run("sleep 600", { background: true });
  assert.equal(await sleeper.kill(), true);
  await assert.rejects(sleeper.wait(), { exitCode: 137 });
  assert.equal(await commands.kill(sleeper.pid), false);
});

test("terminals", async () => {
  let screen = "";
  const onData = (bytes) => (screen += Buffer.from(bytes).toString());
  const shell = await pty.create({ cols: 80, rows: 24, onData });
  const type = (line) => pty.sendInput(shell.pid, Buffer.from(`${line}\n`));
  await type("stty size");
  await until(() => screen.includes("24 80"));
  await shell.disconnect();
  const joined = await pty.connect(shell.pid, { onData });
  await pty.resize(shell.pid, { cols: 100, rows: 30 });
  await type("stty size");
  await until(() => screen.includes("30 100"));
  assert.equal(await pty.kill(shell.pid), true);
  await assert.rejects(joined.wait(), { exitCode: 137 });
});

test("files and folders", async () => {
  const written = await files.write("d/é.txt", "text");
  assert.deepEqual([written.name, written.path], ["é.txt", "/home/user/d/é.txt"]);
  assert.equal(await files.read("~/d/é.txt"), "text");
  const bytes = new Uint8Array(randomBytes(2_000_000));
  const several = [
    { path: "d/empty", data: "" },
    { path: "d/e/bytes", data: bytes.buffer },
    { path: "d/last", data: "" },
  ];
  assert.equal((await files.write(several)).length, 3);
  assert.equal(await files.read("d/empty"), "");
  assert.deepEqual(await files.read("d/e/bytes", { format: "bytes" }), bytes);
  await files.write("d/last", new Blob(["streamed"]).stream());
  assert.equal(await new Response(await files.read("d/last", { format: "stream" })).text(), "streamed");

  const names = async (options) => (await files.list("d", options)).map((entry) => entry.name);
  assert.deepEqual(await names(), ["e", "empty", "last", "é.txt"]);
  assert.ok((await names({ depth: 2 })).includes("bytes"));
  await commands.run("chmod 640 d/last; ln -s last d/link");
  const info = await files.getInfo("d/last");
  assert.deepEqual([info.type, info.size, info.permissions], ["file", 8, "-rw-r-----"]);
  assert.ok(Math.abs(info.modifiedTime - Date.now()) < 600_000);
  assert.equal((await files.getInfo("d/link")).symlinkTarget, "last");

  assert.deepEqual([await files.makeDir("m/n"), await files.makeDir("m/n")], [true, false]);
  assert.equal((await files.rename("d", "m/o")).type, "dir");
  assert.equal(await files.exists("m/o/last"), true);
  await files.remove("m");
  assert.equal(await files.exists("m"), false);
  await assert.rejects(files.read("m/o/last"), { name: "FileNotFoundError" });
});

test("watches", async () => {
  await files.makeDir("w/deep");
  const seen = [];
  const note = (event) => seen.push(`${event.type} ${event.name}`);
  const watch = await files.watchDir("w", note, { recursive: true });
  await commands.run("cd w; echo x > deep/a; chmod +x deep/a; mv deep/a b; rm b");
  await until(() => seen.includes("remove b"));
  for (const event of ["create deep/a", "write deep/a", "chmod deep/a", "rename deep/a"])
    assert.ok(seen.includes(event), `${event} in ${seen}`);
  await watch.stop();
  await assert.rejects(files.watchDir("nowhere", note), { name: "FileNotFoundError" });
});

test("what is not supported says so", async () => {
  for (const call of [
    () => sandbox.pause(),
    () => sandbox.getMetrics(),
    () => sandbox.createSnapshot(),
    () => sandbox.updateNetwork({ allowOut: ["a.test"] }),
    () => Sandbox.create("my-template"),
    () => Sandbox.create({ network: { denyOut: ["a.test"] } }),
    () => commands.run("id", { user: "root" }),
    () => files.write("z", "z", { gzip: true }),
  ])
    await assert.rejects(call(), /Cordon does not support/, String(call));
  await assert.rejects(Sandbox.create({ apiKey: "e2b_00" }), { name: "AuthenticationError" });
});
