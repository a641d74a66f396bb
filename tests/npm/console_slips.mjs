// Slips of the hand in the console. The arguments are a scenario below, and a running box.
/* global document, PointerEvent */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const { SERVER, APPROVER_TOKEN, CORDON } = process.env;
const [scenario, box] = process.argv.slice(2);

const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
const browser = await chromium.launch({ executablePath: "/usr/bin/chromium", args });
const page = await browser.newPage({ viewport: { width: 1100, height: 1000 } });
page.setDefaultTimeout(60_000);
const answers = [];
page.on("request", (sent) => sent.url().endsWith("/approve") && answers.push(sent.url()));

const cordon = (...words) => execFileSync(CORDON, words, { encoding: "utf8" }).trim();
const inBox = (script) => cordon("exec", box, "--", "sh", "-c", script);
const request = (host) => inBox(`cordon request host ${host}`);
const see = (text) => page.getByText(text).first().waitFor();
const cardOf = (host) => page.locator(".card", { hasText: host });
const approveOf = (host, state) => cardOf(host).getByRole("button", { name: "Approve", ...state });
const whenLive = (host) => approveOf(host, { disabled: false }).waitFor();
const whenWaiting = (count) => page.locator("#waiting", { hasText: String(count) }).waitFor();

async function pointAt(host) {
  const { x, y } = await approveOf(host).boundingBox();
  await page.mouse.move(x + 9, y + 9);
}

async function click() {
  await page.mouse.down();
  await page.mouse.up();
}

// The control: the one answer that was sent is for the request that was meant.
async function approveMeant(press = () => approveOf("meant.test").click()) {
  await whenLive("meant.test");
  assert.deepEqual(answers, []);
  await press();
  await see("Approved: Allow any request to meant.test");
}

// Clicks in the page as soon as the button is there, which no slow machine can delay.
const clickOnSight = (host) =>
  page.waitForFunction((text) => {
    const card = [...document.querySelectorAll(".card")].find((c) => c.textContent.includes(text));
    card?.querySelector("button").click();
    return card;
  }, host);

const SCENARIOS = {
  async gone() {
    const [first] = ["first.test", "meant.test", "third.test"].map(request);
    await whenLive("first.test");
    await pointAt("first.test");
    cordon("reject", first);
    await whenWaiting(2);
    await whenLive("meant.test");
    await click();
    const before = await approveOf("third.test").boundingBox();
    await approveMeant(() => approveOf("meant.test").dblclick());
    await whenWaiting(1);
    assert.deepEqual(await approveOf("third.test").boundingBox(), before);
    await page.getByRole("button", { name: "Clear finished" }).click();
    assert.equal(await page.locator(".card").count(), 1);
  },

  async keyboard() {
    const [first] = ["first.test", "meant.test"].map(request);
    await whenLive("first.test");
    await approveOf("first.test").focus();
    cordon("reject", first);
    await whenWaiting(1);
    await whenLive("meant.test");
    // The way to "Once" in the first card, and then a key that stays down.
    await page.keyboard.press("Tab");
    await page.keyboard.down("Enter");
    await approveOf("meant.test").focus();
    await page.keyboard.down("Enter");
    await page.keyboard.up("Enter");
    await approveMeant(() => approveOf("meant.test").press("Enter"));
  },

  async early() {
    const clicked = clickOnSight("meant.test");
    request("meant.test");
    await clicked;
    await approveMeant();
  },

  async moved() {
    ["first.test", "meant.test"].forEach(request);
    await whenLive("meant.test");
    await approveOf("meant.test").evaluate((button) => {
      document.querySelector("header").style.height = "200px";
      button.click();
      // A press that begins now does not count, however long it lasts.
      button.dispatchEvent(new PointerEvent("pointerdown", { bubbles: true }));
    });
    await approveOf("meant.test", { disabled: true }).waitFor();
    await whenLive("meant.test");
    await approveOf("meant.test").dispatchEvent("click");
    await approveOf("meant.test", { disabled: true }).waitFor();
    await approveMeant();
  },

  async changed() {
    await page.route("**/v1/approvals", async (route) => {
      const response = await route.fetch();
      await route.fulfill({ response, body: (await response.text()).replace("meant.", "first.") });
    });
    request("meant.test");
    await whenLive("first.test");
    await pointAt("first.test");
    await page.unrouteAll({ behavior: "wait" });
    await whenLive("meant.test");
    await click();
    await approveMeant();
  },

  // The box holds one request, whose long body starts with markup and ends with "the end".
  async preview() {
    const card = cardOf("llm.test");
    await whenLive("llm.test");
    const preview = card.locator("blockquote", { hasText: "the box's own bytes" }).locator("code");
    assert.match(await preview.textContent(), /<img src=x onerror=alert\(1\)>.*the end/);
    assert.equal(await card.locator("img").count(), 0);
    assert.doesNotMatch(await card.locator("h2").textContent(), /img/);
    assert.ok(await preview.evaluate((node) => node.scrollHeight > node.clientHeight));
    assert.ok((await card.boundingBox()).height < 500);
    await card.getByRole("button", { name: "Once" }).click();
    await see("Approved: POST llm.test");
    await page.getByRole("link", { name: "Traffic" }).click();
    await see('/v1/messages, model "m", tools ["web_search_20250305"]');
    inBox("until [ -e /tmp/done ]; do sleep .1; done; cordon request tool fetch");
    await page.getByRole("link", { name: /^Approvals/ }).click();
    await whenLive("fetch");
    assert.equal(await cardOf("fetch").getByRole("button", { name: "Once" }).count(), 0);
    await page.getByRole("link", { name: "Boxes" }).click();
    await page.getByRole("link", { name: "Audit" }).click();
    await see('30 tokens in (20 cached), 5 out, model "m"');
  },

  async unticked() {
    const tickOf = (name) => page.locator(".file", { hasText: name }).getByRole("checkbox");
    async function apply(outcome) {
      await page.getByRole("button", { name: "Apply" }).click();
      await see(outcome);
    }
    inBox("echo 1 > wanted; echo 2 > spurned; echo 3 > regretted; mv old moved");
    await page.getByRole("link", { name: "Boxes" }).click();
    await page.getByRole("link", { name: "Diff" }).click();
    for (const name of ["spurned", "regretted", "old", "moved"]) await tickOf(name).uncheck();
    await page.reload();
    assert.ok(!(await tickOf("spurned").isChecked()));
    await page.getByRole("link", { name: "Traffic" }).click();
    await page.goBack();
    await apply("Applied 1 of");
    await tickOf("regretted").check();
    inBox("echo 4 > later; echo 5 > spurned");
    await page.reload();
    await apply("Applied 2 of");
  },
};

await page.goto(`${SERVER}/#approvals`);
await page.getByLabel("Token").fill(APPROVER_TOKEN);
await page.keyboard.press("Enter");
await page.getByRole("heading", { name: "Approvals" }).waitFor();
await SCENARIOS[scenario]();
await browser.close();
