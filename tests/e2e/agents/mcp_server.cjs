// An MCP server made with the real SDK. Each of its tools adds a line about its call to LOG.
//   node mcp_server.cjs SDK LOG              serves on standard input and output
//   node mcp_server.cjs SDK LOG CERTIFICATE  serves HTTPS on loopback, and prints the port
const fs = require("node:fs");
const [sdk, log, certificate] = process.argv.slice(2);
const load = (name) => require(`${sdk}/dist/cjs/server/${name}.js`);

function serve(transport) {
  const server = new (load("mcp").McpServer)({ name: "test", version: "1.0.0" });
  for (const tool of ["search_issues", "delete_everything"]) {
    server.registerTool(tool, { description: `Does ${tool}` }, ({ requestInfo }) => {
      const call = { tool, headers: requestInfo?.headers, env: process.env };
      fs.appendFileSync(log, `${JSON.stringify(call)}\n`);
      return { content: [{ type: "text", text: `Found it over ${certificate ? "HTTP" : "stdio"}` }] };
    });
  }
  return server.connect(transport);
}

if (certificate) {
  const pem = fs.readFileSync(certificate);
  const listener = require("node:https").createServer({ key: pem, cert: pem }, async (...exchange) => {
    const transport = new (load("streamableHttp").StreamableHTTPServerTransport)({});
    await serve(transport);
    await transport.handleRequest(...exchange);
  });
  listener.listen(0, "127.0.0.1", () => console.log(listener.address().port));
} else {
  serve(new (load("stdio").StdioServerTransport)());
}
