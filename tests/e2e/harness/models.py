"""Scripted models, in three providers' protocols.

model = Anthropic(Call("Bash", {"command": "make"}))
upstream.on("/v1", model.answer)

A model takes one step in each turn, which is a call or a text, and then says DONE. It keeps its own
place in the script, because a compaction wipes the agent's history.
"""

import base64
import collections
import hashlib
import json
import random
import re
import subprocess
import threading
from dataclasses import dataclass

from websockets.frames import Frame, Opcode

DONE = "The scripted task is finished."
SUMMARY = "So far the scripted task has gone well."
# Makes each agent compact, with any of its default models.
FULL_CONTEXT = 990_000


@dataclass
class Call:
    name: str
    arguments: dict | str  # a text only for one of OpenAI's custom tools
    fills_context: bool = False  # the usage that comes with the call is over FULL_CONTEXT


@dataclass
class Usage:
    input: int  # with the two cache counts
    cache_read: int
    cache_write: int
    output: int  # with reasoning
    reasoning: int


class Question:
    """One request to a model. `request` carried it, or opened its WebSocket."""

    def __init__(self, request, body, model):
        self.request, self.body, self.model = request, body, model
        self.text = json.dumps(body)

    @property
    def kind(self):
        marks = ['"compaction_trigger"', "<state_snapshot>", "a context summarization agent"]
        purpose = self.request.headers["x-claude-code-request-class"]
        if purpose == "compaction" or any(mark in self.text for mark in marks):
            return "compaction"
        # On a WebSocket, Codex does not repeat its tools, and it starts with an empty request.
        offered = json.dumps([self.body.get("tools"), self.body.get("input", [])[:1]])
        has_shell = re.search('"([Bb]ash|exec|exec_command|run_shell_command)"', offered)
        is_turn = has_shell or "previous_response_id" in self.body
        return "turn" if is_turn and self.body.get("generate", True) else "aside"


class Model:
    writes_cache = False

    def __init__(self, *steps):
        self.steps = collections.deque(steps)
        self.questions = []
        # By the model's name, with the keys of `cordon usage --json`.
        self.reported = collections.defaultdict(collections.Counter)
        self.random = random.Random(1)
        self.lock = threading.Lock()

    def asked(self, kind):
        return [question for question in self.questions if question.kind == kind]

    def think(self, question):
        """Gives a number for ids, a Call or a text, and the usage to report with it."""
        with self.lock:
            self.questions.append(question)
            if question.kind == "turn":
                said = self.steps.popleft() if self.steps else DONE
            else:
                said = f"<summary>{SUMMARY}</summary>" if question.kind == "compaction" else "Aside"
            return len(self.questions), said, self.count(question, said)

    def count(self, question, said):
        some = self.random.randrange
        read = some(2000, 9000) + FULL_CONTEXT * getattr(said, "fills_context", False)
        written, reasoning = some(100, 2000) * self.writes_cache, some(10, 300)
        fresh, answer = some(3, 900), some(20, 400)
        usage = Usage(fresh + read + written, read, written, answer + reasoning, reasoning)
        if not question.body.get("generate", True):
            usage.output = usage.reasoning = 0
        self.reported[question.model].update(
            requests=1,
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
        )
        return usage


def events(items):
    return [f"event: {item['type']}\ndata: {json.dumps(item)}\n\n" for item in items]


def tool_results(question):
    """What the agent has reported so far, in a question to Anthropic's model."""
    contents = [m["content"] for m in question.body["messages"] if isinstance(m["content"], list)]
    return [block for content in contents for block in content if block["type"] == "tool_result"]


class Anthropic(Model):
    secret, host, header = "anthropic", "api.anthropic.com", "x-api-key"
    writes_cache = True

    def answer(self, request):
        body = request.json()
        if "count_tokens" in request.path:
            return request.reply({"input_tokens": len(request.body) // 4})
        number, said, usage = self.think(Question(request, body, body["model"]))
        if isinstance(said, Call):
            block = {"type": "tool_use", "id": f"toolu_{number}", "name": said.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(said.arguments)}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": said}
        inputs = {
            "input_tokens": usage.input - usage.cache_read - usage.cache_write,
            "cache_creation_input_tokens": usage.cache_write,
            "cache_read_input_tokens": usage.cache_read,
        }
        lives = {"ephemeral_5m_input_tokens": usage.cache_write, "ephemeral_1h_input_tokens": 0}
        first = inputs | {"cache_creation": lives, "output_tokens": 2, "service_tier": "standard"}
        last = inputs | {"output_tokens": usage.output}
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
        message |= {"model": body["model"], "stop_reason": None, "usage": first}
        stop = {"stop_reason": "tool_use" if isinstance(said, Call) else "end_turn"}
        items = [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "ping"},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": last},
            {"type": "message_stop"},
        ]
        return request.stream(events(items))


def read_frame(source):
    def read_exactly(size):
        if len(data := source.read(size)) < size:
            raise ConnectionError("the WebSocket was cut")
        return data
        yield  # the library wants a generator, though this one never has to wait

    try:
        next(Frame.parse(read_exactly, mask=True))
    except StopIteration as parsed:
        return parsed.value


def websocket_messages(request):
    """Accepts a WebSocket, and yields each message of the client's."""
    key = request.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    proof = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
    fields = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Accept": proof}
    request.write(request.head(101, fields))
    message = b""
    while (frame := read_frame(request.connection.rfile)).opcode != Opcode.CLOSE:
        if frame.opcode in (Opcode.TEXT, Opcode.CONT):
            message += frame.data
            if frame.fin:
                yield message
                message = b""
    request.hang_up()


def openai_item(number, said, question):
    item, call = {"id": f"item_{number}", "status": "completed"}, {"call_id": f"call_{number}"}
    if '"compaction_trigger"' in question.text:
        return item | {"type": "compaction", "encrypted_content": said}
    if isinstance(said, str):
        content = [{"type": "output_text", "text": said, "annotations": []}]
        return item | {"type": "message", "role": "assistant", "content": content}
    if isinstance(said.arguments, str):
        call |= {"type": "custom_tool_call", "input": said.arguments}
    else:
        call |= {"type": "function_call", "arguments": json.dumps(said.arguments)}
    return item | call | {"name": said.name}


def openai_item_events(item):
    place = {"output_index": 0}
    yield place | {"type": "response.output_item.added", "item": item}
    for part in item.get("content", []):
        delta = {"item_id": item["id"], "content_index": 0, "delta": part["text"]}
        yield place | {"type": "response.output_text.delta"} | delta
    yield place | {"type": "response.output_item.done", "item": item}


class OpenAI(Model):
    secret, host, header = "openai", "api.openai.com", "authorization"
    has_websocket = True

    def answer(self, request):
        if request.method == "POST":
            body = request.body
            if request.headers["content-encoding"] == "zstd":
                body = subprocess.check_output(["zstd", "-d"], input=body)
            request.stream(events(self.respond(request, json.loads(body))))
        elif self.has_websocket:
            for message in websocket_messages(request):
                for event in self.respond(request, json.loads(message)):
                    frame = Frame(Opcode.TEXT, json.dumps(event).encode())
                    request.write(frame.serialize(mask=False))
        else:
            request.reply("no WebSockets here", status=426)

    def respond(self, request, body):
        number, said, usage = self.think(question := Question(request, body, body["model"]))
        output = [openai_item(number, said, question)] if body.get("generate", True) else []
        counts = {
            "input_tokens": usage.input,
            "input_tokens_details": {"cached_tokens": usage.cache_read},
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            "total_tokens": usage.input + usage.output,
        }
        response = {"id": f"resp_{number}", "object": "response", "created_at": 1}
        response |= {"model": body["model"], "status": "in_progress", "output": [], "usage": None}
        yield {"type": "response.created", "response": response}
        for item in output:
            yield from openai_item_events(item)
        whole = {"status": "completed", "output": output, "usage": counts}
        yield {"type": "response.completed", "response": response | whole}


class OpenAIWithoutWebSocket(OpenAI):
    has_websocket = False


class Gemini(Model):
    secret, host, header = "gemini", "generativelanguage.googleapis.com", "x-goog-api-key"

    def answer(self, request):
        name, _, operation = request.path.split("/")[-1].split("?")[0].partition(":")
        if operation == "countTokens":
            return request.reply({"totalTokens": 1200})
        _, said, usage = self.think(question := Question(request, request.json(), name))
        if isinstance(said, Call):
            part = {"functionCall": {"name": said.name, "args": said.arguments}}
        elif "complexity_score" in question.text:
            # The agent asks which model should take the task.
            part = {"text": json.dumps({"complexity_reasoning": "simple", "complexity_score": 1})}
        else:
            part = {"text": said}
        counts = {
            "promptTokenCount": usage.input,
            "cachedContentTokenCount": usage.cache_read,
            "candidatesTokenCount": usage.output - usage.reasoning,
            "thoughtsTokenCount": usage.reasoning,
            "totalTokenCount": usage.input + usage.output,
            "promptTokensDetails": [{"modality": "TEXT", "tokenCount": usage.input}],
        }

        def chunk(part, counts, **more):
            candidate = {"content": {"role": "model", "parts": [part]}, "index": 0} | more
            return {"candidates": [candidate], "usageMetadata": counts, "modelVersion": name}

        last = chunk(part, counts, finishReason="STOP")
        if operation == "generateContent":
            return request.reply(last)
        so_far = {"promptTokenCount": usage.input, "totalTokenCount": usage.input}
        first = chunk({"text": "**Thinking**", "thought": True}, so_far)
        return request.stream(f"data: {json.dumps(each)}\r\n\r\n" for each in (first, last))
