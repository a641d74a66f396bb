// Serves a page that asks https://api.test/ for a word, and prints what Playwright then sees.
import { createServer } from "node:http";
import { chromium } from "playwright-core";

const PAGE = `<button onclick="fetch('https://api.test/word').then((reply) => reply.text())
  .then((word) => (this.outerHTML = '<h1>' + word + '</h1>'))">Ask</button>`;
const server = createServer((_, reply) => reply.setHeader("content-type", "text/html").end(PAGE));
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));

// Playwright turns Chromium's own background requests off.
const browser = await chromium.launch({ executablePath: process.argv[2] });
const page = await browser.newPage();
page.setDefaultTimeout(90_000);
await page.goto(`http://localhost:${server.address().port}/`);
await page.getByRole("button").click();
console.log(await page.locator("h1").textContent());

// The gate does not sign what comes through a tunnel.
await page.goto("https://stranger.test/").catch((error) => console.log(/ERR_\w+/.exec(error)[0]));
await browser.close();
server.close();
