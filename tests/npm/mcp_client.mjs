// Runs in a box. With the official SDK, it lists a server's tools, calls some, and prints what it got.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, ...names] = process.argv.slice(2);
const headers = { authorization: `Bearer ${process.env.KEY}` };
const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } });
const client = new Client({ name: "test", version: "1" });
await client.connect(transport);

const seen = { tools: (await client.listTools()).tools.map((tool) => tool.name) };
for (const name of names) {
  seen[name] = await client.callTool({ name, arguments: { text: "from the box" } }).then(
    (result) => result.content.map((part) => part.text),
    (error) => ({ error: error.constructor.name, message: error.message }),
  );
}
await transport.terminateSession();
await client.close();
console.log(JSON.stringify(seen));
