// Makes calls with one provider's own SDK: node providers.mjs PROVIDER URL.
// Each line of input is {"method", "params"}, and gets one line of output: {"sent", "result"} or
// {"sent", "error"}. "sent" has the body of each attempt, so it also shows a retry.
// Every client is given its key, region and address, and so looks nothing up.
import { createInterface } from "node:readline";

const [provider, url] = process.argv.slice(2);
const apiKey = process.env.KEY;
let sent = [];

const plainFetch = globalThis.fetch;
globalThis.fetch = (target, options) => {
  sent.push(options?.body ?? "");
  return plainFetch(target, options);
};

// METHOD is dotted, as in "beta.messages.create".
function invoke(client, method, params) {
  const names = method.split(".");
  const last = names.pop();
  return names.reduce((part, name) => part[name], client)[last](params);
}

async function anthropic() {
  const { default: Anthropic } = await import("@anthropic-ai/sdk");
  const client = new Anthropic({ apiKey, baseURL: url });
  return (method, params) => invoke(client, method, params);
}

async function openai() {
  const { default: OpenAI } = await import("openai");
  const { ResponsesWS } = await import("openai/resources/responses/ws");
  const client = new OpenAI({ apiKey, baseURL: `${url}/v1` });
  // One WebSocket carries every event until one is refused, as an agent's would.
  let socket;
  async function converse(event) {
    socket ??= new ResponsesWS(client);
    const messages = socket.stream();
    const events = [];
    sent.push(JSON.stringify(event));
    socket.send(event);
    for await (const { type, message, error } of messages) {
      if (type === "error" || type === "close") {
        socket = undefined;
        throw error ?? new Error("the WebSocket was closed");
      }
      if (type === "message") events.push(message);
      if (message?.type === "response.completed") return events;
    }
  }
  return (method, params) => (method === "ws" ? converse(params) : invoke(client, method, params));
}

async function gemini() {
  const { GoogleGenAI } = await import("@google/genai");
  const httpOptions = { baseUrl: url, retryOptions: { attempts: 3 } };
  const clients = {
    gemini: new GoogleGenAI({ apiKey, httpOptions, vertexai: false }),
    vertex: new GoogleGenAI({ apiKey, httpOptions, vertexai: true }),
  };
  return (method, params) => invoke(clients, method, params);
}

async function bedrock() {
  const { BedrockRuntime } = await import("@aws-sdk/client-bedrock-runtime");
  const { NodeHttpHandler } = await import("@smithy/node-http-handler");
  // The default handler speaks HTTP/2, which Cordon does not read.
  class Recorder extends NodeHttpHandler {
    handle(request, options) {
      sent.push(Buffer.from(request.body ?? "").toString());
      return super.handle(request, options);
    }
  }
  const client = new BedrockRuntime({
    endpoint: url,
    region: "us-east-1",
    defaultsMode: "standard",
    credentials: { accessKeyId: "AKIAMADEUP", secretAccessKey: "made-up" },
    requestHandler: new Recorder(),
  });
  return async (method, params) => {
    const result = await invoke(client, method, params);
    return result.stream ?? result.body ?? result;
  };
}

const call = await { anthropic, openai, gemini, bedrock }[provider]();
const withBytes = (_, value) => (value?.$bytes === undefined ? value : Buffer.from(value.$bytes));
const withText = (_, value) => (value instanceof Uint8Array ? Buffer.from(value).toString() : value);

async function attempt({ method, params }) {
  try {
    const result = await call(method, params);
    return { result: result[Symbol.asyncIterator] ? await Array.fromAsync(result) : result };
  } catch (error) {
    const status = error.status ?? error.$metadata?.httpStatusCode ?? error.error?.status;
    return { error: { class: error.constructor.name, status, message: error.message } };
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  sent = [];
  const outcome = await attempt(JSON.parse(line, withBytes));
  console.log(JSON.stringify({ sent, ...outcome }, withText));
}
process.exit();
