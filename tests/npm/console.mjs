// Drives the console in headless Chromium. With SCREENSHOTS set to a folder, it also saves every
// view there, in light, in dark and at a phone's width.
/* global requestAnimationFrame */
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const { SERVER, CLIENT_TOKEN, APPROVER_TOKEN, MARKUP, SCREENSHOTS } = process.env;
const LOOKS = { dark: ["dark", 1100], phone: ["light", 375], light: ["light", 1100] };

// Chromium's own background requests stay off, and it can resolve no name.
const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
const browser = await chromium.launch({ executablePath: "/usr/bin/chromium", args });
const page = await browser.newPage();
page.setDefaultTimeout(90_000);
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("dialog", () => faults.push("a box's script ran"));
page.on("console", (line) => /Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
page.on("request", (sent) => sent.url().startsWith(SERVER) || faults.push(sent.url()));

async function inspect(view) {
  assert.equal(await page.locator("main :is(img, script, b)").count(), 0, `markup in ${view}`);
  for (const [look, [colorScheme, width]] of Object.entries(LOOKS)) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 620 });
    const used = await page.locator("html").evaluate((root) => root.scrollWidth);
    if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${view}-${look}.png` });
    assert.ok(used <= width, `${view} is ${used} wide in ${width}`);
  }
}

// By keyboard alone: tabs to the control, and presses it.
async function press(role, name, key = "Enter") {
  const control = page.getByRole(role, { name, disabled: false }).first();
  await control.waitFor();
  for (let tabs = 0; !(await control.evaluate((node) => node.matches(":focus"))); tabs++) {
    assert.ok(tabs < 100, `Tab does not reach ${name}`);
    await page.keyboard.press("Tab");
  }
  // A card that Tab has scrolled takes no key until it has settled.
  await page.evaluate(() => new Promise(requestAnimationFrame));
  await control.waitFor();
  await page.keyboard.press(key);
}

const see = (text) => page.getByText(text).first().waitFor();

const policy = (await page.goto(SERVER)).headers()["content-security-policy"];
assert.ok(policy.includes("default-src 'none'") && !policy.includes("unsafe"));
await inspect("sign-in");
await page.getByLabel("Token").fill(CLIENT_TOKEN);
await page.keyboard.press("Enter");
await see("That is the client's token");
await page.getByLabel("Token").fill(APPROVER_TOKEN);
const following = page.waitForResponse(`${SERVER}/v1/events`);
await page.keyboard.press("Enter");
await following;
await see("fix-retries");
await inspect("boxes");

await press("link", "Approvals");
await see(MARKUP);
await inspect("approvals");
await press("button", "Approve for this box");
await see("No request is waiting");

await press("link", "Traffic");
await see("https://other.test/");
await inspect("traffic");

await press("link", "Boxes");
await press("link", "Audit of fix-retries");
await see("verified");
await see("https://api.test/v1/models");
await inspect("audit");

await press("link", "Boxes");
await press("link", "Diff of fix-retries");
await page.locator(".added", { hasText: "<script>alert(2)</script>\\u202e" }).waitFor();
await page.locator(".added", { hasText: "export PATH" }).waitFor();
const names = await page.locator(".file h2").allTextContents();
assert.deepEqual(names, [".envrc", `${MARKUP}.html`, "retry.py", "unwanted é.txt"]);
await inspect("diff");
await page.locator(".file").last().getByRole("checkbox").uncheck();
await press("button", "Apply");
await see("Applied 2 of 4");

await press("link", "Matrix");
await press("button", "Measure");
await see("Measured on Linux");
assert.ok((await page.locator(".badge.good").count()) > 0);
await inspect("matrix");

assert.deepEqual(faults, []);
assert.deepEqual(await page.context().cookies(), []);
await browser.close();
