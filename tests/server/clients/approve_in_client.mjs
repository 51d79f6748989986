// Submits a form through `fumehood mcp --approve-in-client` with the TypeScript SDK, and prints a report.
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [command, url, mode] = process.argv.slice(2);
const client = new Client(
  { name: "typescript", version: "1" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } },
);
const messages = [];
client.setRequestHandler("elicitation/create", ({ params }) => {
  messages.push(params.message);
  return { action: "accept", content: { scope: "request" } };
});
const args = ["mcp", "--approve-in-client"];
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
await client.callTool({ name: "browser_open", arguments: { url } });
const result = await client.callTool({
  name: "browser_act",
  arguments: { action: "click", target: { text: "Pay" } },
});
const version = client.getNegotiatedProtocolVersion();
console.log(JSON.stringify({ version, messages, reply: result.content[0].text }));
await client.close();
