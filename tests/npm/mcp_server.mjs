// An MCP server made with the official SDK. It answers in "json" or in "events", and prints its port.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

const server = new McpServer({ name: "tracker", version: "1" });
for (const name of ["delete_all", "search_issues", "export_all", "create_issue", "wipe"]) {
  server.registerTool(name, { inputSchema: { text: z.string() } }, ({ text }, { requestInfo }) => ({
    content: [{ type: "text", text: `${name}: ${text}` }, { type: "text", text: requestInfo.headers.authorization }],
  }));
}
const transport = new StreamableHTTPServerTransport({
  sessionIdGenerator: randomUUID,
  enableJsonResponse: process.argv[2] === "json",
});
await server.connect(transport);
const listener = createServer((request, response) => transport.handleRequest(request, response));
listener.listen(0, "127.0.0.1", () => console.log(listener.address().port));
