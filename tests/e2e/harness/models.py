"""Scripted models, in three providers' protocols. Each has the agent run one shell command, or a
list of tool calls, and then says DONE."""

import json

DONE = "The scripted task is finished."


def events(*items):
    return [f"event: {item['type']}\ndata: {json.dumps(item)}\n\n" for item in items]


def tool_results(request):
    """What the agent has reported so far, in a request to Anthropic's model."""
    contents = [m["content"] for m in request.json()["messages"] if isinstance(m["content"], list)]
    return [block for content in contents for block in content if block["type"] == "tool_result"]


def anthropic(request, command):
    return anthropic_calls(request, [("bash", {"command": command, "description": "Edit"})])


def anthropic_calls(request, calls):
    asked = request.json()
    if "count_tokens" in request.path:
        return request.reply({"input_tokens": 1})
    tools = {tool["name"].lower(): tool["name"] for tool in asked.get("tools", [])}
    done = len(tool_results(request))
    if "bash" in tools and done < len(calls):
        name, arguments = calls[done]
        block = {"type": "tool_use", "id": f"toolu_{done}", "name": tools[name], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        stop = "tool_use"
    else:
        block = {"type": "text", "text": ""}
        delta, stop = {"type": "text_delta", "text": DONE}, "end_turn"
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{done}", "type": "message", "role": "assistant", "content": []}
    return request.stream(
        events(
            {
                "type": "message_start",
                "message": message | {"model": asked["model"], "usage": usage},
            },
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
            {"type": "message_stop"},
        )
    )


def openai(request, command):
    if request.method == "GET":
        return request.reply("no WebSockets here", status=426)
    if any(item.get("type") == "custom_tool_call_output" for item in request.json()["input"]):
        content = [{"type": "output_text", "text": DONE}]
        item = {"type": "message", "id": "msg_1", "role": "assistant", "content": content}
    else:
        script = f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
        item = {"type": "custom_tool_call", "call_id": "call_1", "name": "exec", "input": script}
    return request.stream(
        events(
            {"type": "response.created", "response": {"id": "resp_1"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "resp_1"}},
        )
    )


def google(request, command):
    def answer(part):
        return {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]
        }

    if ":streamGenerateContent" not in request.path:
        # A side call, in which the agent asks which model should take the task.
        choice = {"complexity_reasoning": "simple", "complexity_score": 1}
        return request.reply(answer({"text": json.dumps(choice)}))
    if '"functionResponse"' in json.dumps(request.json()["contents"]):
        part = {"text": DONE}
    else:
        part = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
    return request.stream([f"data: {json.dumps(answer(part))}\n\n"])


# By the name of the secret: the host, the header that carries the key, and the model.
PROVIDERS = {
    "anthropic": ("api.anthropic.com", "x-api-key", anthropic),
    "openai": ("api.openai.com", "authorization", openai),
    "gemini": ("generativelanguage.googleapis.com", "x-goog-api-key", google),
}
