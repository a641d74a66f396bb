"""Test servers that answer as Anthropic, OpenAI, Gemini and Bedrock do, plain and streamed.

providers = Providers(upstream)    # they are anthropic.test, openai.test, and so on
assert providers.received == [the body of each request, and each message of a WebSocket]
assert providers.reported["a-model"]["input_tokens"] == ...
"""

import base64
import collections
import hashlib
import json
import random
import re
import struct
import threading
import zlib
from dataclasses import dataclass
from urllib.parse import unquote

from websockets.frames import Frame, Opcode

from harness import models

PROTOCOLS = ["anthropic", "openai", "gemini", "bedrock"]
ANSWER = "The zebra has answered."


@dataclass
class Usage:
    """Parts that do not overlap. Each API adds them up in its own way."""

    fresh: int
    cache_read: int
    cache_write: int
    visible: int
    reasoning: int

    @property
    def input(self):
        return self.fresh + self.cache_read + self.cache_write

    @property
    def output(self):
        return self.visible + self.reasoning


def aws_event(kind, payload):
    """One message of AWS's binary event stream."""
    fields = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in fields.items()
    )
    content = headers + json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(content), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + content
    return message + struct.pack(">I", zlib.crc32(message))


def stream_aws_events(request, events):
    whole = b"".join(aws_event(*event) for event in events)
    # These chunks end inside the events.
    pieces = [whole[start : start + 301] for start in range(0, len(whole), 301)]
    request.stream(pieces, headers={"Content-Type": "application/vnd.amazon.eventstream"})


def read_frame(source):
    """Gives (is_final, opcode, payload) of the next frame, whatever rule it breaks."""

    def read(size):
        if len(data := source.read(size)) < size:
            raise ConnectionError("the WebSocket was cut")
        return data

    first, second = read(2)
    size = second & 127
    size = int.from_bytes(read({126: 2, 127: 8}[size])) if size > 125 else size
    mask = read(4) if second & 128 else bytes(4)
    payload = int.from_bytes(read(size)) ^ int.from_bytes((mask * (size // 4 + 1))[:size])
    return first > 127, first & 15, payload.to_bytes(size)


def anthropic_counts(usage):
    return {
        "input_tokens": usage.fresh,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write,
        "output_tokens": usage.output,
    }


def anthropic_events(message):
    first = message["usage"] | {"output_tokens": 1, "iterations": None}
    start = message | {"content": [], "stop_reason": None, "usage": first}
    delta = {"type": "text_delta", "text": ANSWER}
    return [
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "ping"},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": message["usage"]},
        {"type": "message_stop"},
    ]


def response_events(response):
    start = response | {"status": "in_progress", "output": [], "usage": None}
    return [
        {"type": "response.created", "response": start},
        {"type": "response.output_text.delta", "item_id": "msg_1", "delta": ANSWER},
        {"type": "response.output_item.done", "output_index": 0, "item": response["output"][0]},
        {"type": "response.completed", "response": response},
    ]


class Providers:
    def __init__(self, upstream):
        self.upstream = upstream
        self.received = []
        self.frames = []  # the opcode of each frame that came on a WebSocket
        self.reported = collections.defaultdict(collections.Counter)  # by the model's name
        self.random = random.Random(1)
        self.lock = threading.Lock()
        for name in PROTOCOLS:
            upstream.on("/", self.serve, host=f"{name}.test")

    def policy(self, *rules, **more):
        """A policy that allows the four, each with its protocol, as Upstream.policy makes it."""
        own = [{"host": f"{name}.test", "protocol": name} for name in PROTOCOLS]
        return self.upstream.policy(*own, *rules, **more)

    def serve(self, request):
        if request.headers["upgrade"]:
            return self.converse(request)
        self.received.append(request.body)
        try:
            body = {} if len(request.body) > 1 << 20 else dict(request.json())
        except (ValueError, TypeError, RecursionError):
            body = {}  # a compressed body is answered too
        path = request.path.partition("?")[0]
        return getattr(self, request.host.removesuffix(".test"))(request, path, body)

    def count(self, model, requests=1, writes_cache=True):
        with self.lock:
            usage = Usage(*(self.random.randrange(10, 5000) for _ in range(5)))
            usage.cache_write *= writes_cache
            self.reported[model].update(
                requests=requests,
                input_tokens=usage.input,
                output_tokens=usage.output,
                cache_read_tokens=usage.cache_read,
                cache_write_tokens=usage.cache_write,
            )
        return usage

    def message(self, model, body):
        counts = anthropic_counts(self.count(model))
        # The tokens of these steps are listed, but are not in the sums.
        steps = ["compaction"] * ("context_management" in body)
        steps += ["advisor_message"] * ("advisor_2" in str(body.get("tools")))
        if steps:
            listed = [anthropic_counts(self.count(model, 0)) | {"type": step} for step in steps]
            counts["iterations"] = [*listed, counts | {"type": "message", "model": model}]
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": model}
        content = [{"type": "text", "text": ANSWER}]
        return message | {"content": content, "stop_reason": "end_turn", "usage": counts}

    def anthropic(self, request, path, body):
        if path != "/v1/messages":
            return request.reply({"input_tokens": 77})
        message = self.message(body.get("model"), body)
        if body.get("stream"):
            return request.stream(models.events(anthropic_events(message)))
        return request.reply(message)

    def response(self, model):
        usage = self.count(model)
        cache = {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write}
        counts = {
            "input_tokens": usage.input,
            "input_tokens_details": cache,
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            "total_tokens": usage.input + usage.output,
        }
        content = [{"type": "output_text", "text": ANSWER, "annotations": []}]
        item = {"id": "msg_1", "type": "message", "role": "assistant", "content": content}
        response = {"id": "resp_1", "object": "response", "model": model, "status": "completed"}
        return response | {"output": [item], "usage": counts}

    def chat(self, request, model, is_streamed):
        usage = self.count(model)
        cache = {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write}
        counts = {
            "prompt_tokens": usage.input,
            "prompt_tokens_details": cache,
            "completion_tokens": usage.output,
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
            "total_tokens": usage.input + usage.output,
        }
        said, choice = {"role": "assistant", "content": ANSWER}, {"finish_reason": "stop"}
        whole = {"id": "chatcmpl-1", "object": "chat.completion", "model": model, "usage": counts}
        if not is_streamed:
            return request.reply(whole | {"choices": [choice | {"index": 0, "message": said}]})
        last = whole | {"object": "chat.completion.chunk", "choices": []}
        first = last | {"choices": [choice | {"index": 0, "delta": said}], "usage": None}
        lines = [json.dumps(first), json.dumps(last), "[DONE]"]
        return request.stream(f"data: {line}\n\n" for line in lines)

    def openai(self, request, path, body):
        model = body.get("model")
        if path == "/v1/chat/completions":
            return self.chat(request, model, body.get("stream"))
        if path == "/v1/responses/compact":
            whole = self.response(model) | {"object": "response.compaction"}
            return request.reply({key: whole[key] for key in ("id", "object", "output", "usage")})
        if path != "/v1/responses":
            return request.reply({"object": "response.input_tokens", "input_tokens": 77})
        if body.get("stream"):
            return request.stream(models.events(response_events(self.response(model))))
        return request.reply(self.response(model))

    def converse(self, request):
        """OpenAI's WebSocket. It agrees to any extension, and answers any message."""
        key = request.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        proof = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        fields = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Accept": proof}
        if request.headers["sec-websocket-extensions"] or "insists" in request.path:
            fields["Sec-WebSocket-Extensions"] = "permessage-deflate"
        request.write(request.head(101, fields))
        message = b""
        while True:
            is_final, opcode, payload = read_frame(request.connection.rfile)
            if opcode == Opcode.CLOSE:
                request.write(Frame(Opcode.CLOSE, payload).serialize(mask=False))
                request.hang_up()
            self.frames.append(opcode)
            if opcode == Opcode.PING:
                request.write(Frame(Opcode.PONG, payload).serialize(mask=False))
            if opcode < Opcode.CLOSE:
                message += payload
                if is_final:
                    self.answer_message(request, message)
                    message = b""

    def answer_message(self, request, message):
        self.received.append(message)
        model = re.search(rb'"model": ?"(.*?)"', message)
        for event in response_events(self.response(model and model[1].decode())):
            request.write(Frame(Opcode.TEXT, json.dumps(event).encode()).serialize(mask=False))

    def gemini(self, request, path, body):
        model, _, operation = path.rpartition("/")[2].partition(":")
        if operation not in ("generateContent", "streamGenerateContent"):
            return request.reply({"totalTokens": 77})
        usage = self.count(model, writes_cache=False)
        from_tools = usage.fresh // 3
        prompt = {"promptTokenCount": usage.input - from_tools}
        counts = prompt | {
            "toolUsePromptTokenCount": from_tools,
            "cachedContentTokenCount": usage.cache_read,
            "candidatesTokenCount": usage.visible,
            "thoughtsTokenCount": usage.reasoning,
            "totalTokenCount": usage.input + usage.output,
        }

        def chunk(text, counts, **more):
            candidate = {"content": {"role": "model", "parts": [{"text": text}]}} | more
            return {"candidates": [candidate], "usageMetadata": counts, "modelVersion": model}

        last = chunk(ANSWER, counts, finishReason="STOP")
        if operation == "generateContent":
            return request.reply(last)
        chunks = [chunk("Well. ", prompt), last]
        return request.stream(f"data: {json.dumps(each)}\r\n\r\n" for each in chunks)

    def bedrock_converse(self, request, model, is_streamed):
        usage = self.count(model)
        counts = {
            "inputTokens": usage.fresh,
            "cacheReadInputTokens": usage.cache_read,
            "cacheWriteInputTokens": usage.cache_write,
            "outputTokens": usage.output,
            "totalTokens": usage.input + usage.output,
        }
        metadata, stop = {"usage": counts, "metrics": {"latencyMs": 5}}, {"stopReason": "end_turn"}
        if not is_streamed:
            output = {"message": {"role": "assistant", "content": [{"text": ANSWER}]}}
            return request.reply({"output": output} | stop | metadata)
        events = [
            ("messageStart", {"role": "assistant"}),
            ("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": ANSWER}}),
            ("contentBlockStop", {"contentBlockIndex": 0}),
            ("messageStop", stop),
            ("metadata", metadata),
        ]
        return stream_aws_events(request, events)

    def bedrock_invoke(self, request, model, is_streamed):
        """As Anthropic's models answer there."""
        message = self.message(model, {})
        names = ["Input", "Cache-Read-Input", "Cache-Write-Input", "Output"]
        counts = dict(zip(names, message["usage"].values(), strict=True))
        if not is_streamed:
            headers = {f"X-Amzn-Bedrock-{name}-Token-Count": counts[name] for name in names}
            return request.reply(message, headers=headers)
        events = anthropic_events(message)
        events[-1]["amazon-bedrock-invocationMetrics"] = {
            f"{name[0].lower()}{name[1:].replace('-', '')}TokenCount": counts[name]
            for name in names
        }
        encoded = (base64.b64encode(json.dumps(event).encode()).decode() for event in events)
        return stream_aws_events(request, [("chunk", {"bytes": each}) for each in encoded])

    def bedrock(self, request, path, body):
        found = re.fullmatch(r"/model/(.+)/(converse|invoke)(.*)", path)
        if not found:
            return request.reply({"inputTokens": 77})
        answer = self.bedrock_converse if found[2] == "converse" else self.bedrock_invoke
        return answer(request, unquote(found[1]), is_streamed=bool(found[3]))
