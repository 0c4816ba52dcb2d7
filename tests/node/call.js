// Makes one tool call with an official TypeScript client, and prints what happens as JSON lines.
const { library, version, url, name, args, elicitation } = JSON.parse(process.argv[2]);
const report = (event) => console.log(JSON.stringify(event));

async function load() {
  if (library === "client") {
    return { ...(await import("@modelcontextprotocol/client")), elicitRequest: "elicitation/create" };
  }
  return {
    ...(await import("@modelcontextprotocol/sdk/client/index.js")),
    ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
    elicitRequest: (await import("@modelcontextprotocol/sdk/types.js")).ElicitRequestSchema,
  };
}

const { Client, StreamableHTTPClientTransport, elicitRequest } = await load();
const client = new Client(
  { name: "test", version: "1" },
  {
    capabilities: elicitation ? { elicitation } : {},
    ...(version === "2026-07-28" && { versionNegotiation: { mode: "auto" } }),
  },
);
if (elicitation) {
  client.setRequestHandler(elicitRequest, async ({ params }) => {
    if (params.mode === "url") {
      report({ link: params.url });
      return { action: "accept" };
    }
    report({ question: params.message });
    return { action: "accept", content: { name: "teal" } };
  });
}

const transport = new StreamableHTTPClientTransport(new URL(url));
await client.connect(transport);
report({ version: transport.protocolVersion });
try {
  report({ text: (await client.callTool({ name, arguments: args })).content[0].text });
} catch (error) {
  report({ code: error.code, message: error.message });
}
await client.close();
