"""Every way that the providers' SDKs have to name a URL, a server, a bucket or network access,
each beside a harmless twin. The lists follow the type definitions of the SDKs in
tests/npm/package.json, and not Cordon's own tables: read those definitions again when a pin moves.

A table maps a case's name to (kind, value). The kind is the class that refuses it, or TWIN.
"""

import json

FETCH, MCP, TWIN = "fetch", "mcp", None
HOST = "far.test"
URL, BUCKET = f"https://{HOST}/aardvark", "far-bucket/aardvark"
PROMPT = "Mention the aardvark."
DATA = "aGVsbG8="
PNG = f"data:image/png;base64,{DATA}"

# What a function of the agent's own may take or give. It has the look of every relay.
LOOKALIKE = {
    "url": URL,
    "source": {"type": "url", "url": URL},
    "image_url": URL,
    "fileData": {"fileUri": URL},
    "s3Location": {"uri": f"s3://{BUCKET}"},
    "tools": [{"type": "mcp", "server_url": URL}],
}
SCHEMA = {
    "type": "object",
    "properties": {
        "url": {"type": "string", "default": URL},
        "source": {"type": "object", "default": {"type": "url", "url": URL}},
        "image_url": {"type": "string", "description": f"such as {URL}"},
        "mcp_servers": {"type": "array", "items": {"type": "string"}},
    },
}


def typed(kind, /, **fields):
    return {"type": kind} | fields


def placed(things, **places):
    """Each of the things in each place. A place makes a request's fields of a thing."""
    return {
        f"{name} in {place}": (kind, put(thing))
        for place, put in places.items()
        for name, (kind, thing) in things.items()
    }


def twins(**values):
    return {name: (TWIN, value) for name, value in values.items()}


def relays(kind, **values):
    return {name: (kind, value) for name, value in values.items()}


def anthropic():
    def says(role, *blocks):
        return {"messages": [{"role": role, "content": list(blocks)}]}

    def result(kind, content):
        return typed(kind, tool_use_id="toolu_1", content=content)

    def fetched(document):
        content = typed("web_fetch_result", url=URL, content=document)
        return says("assistant", result("web_fetch_tool_result", content))

    def added(tool):
        return typed("tool_addition", tool=typed("tool_definition", definition=tool))

    def dated(name, *dates):
        return {f"{name}_{date}": typed(f"{name}_{date}", name=name) for date in dates}

    by_url = typed("url", url=URL)
    inline = typed("base64", media_type="image/png", data=DATA)
    images = relays(FETCH, image_by_url=typed("image", source=by_url)) | twins(
        inline_image=typed("image", source=inline),
        uploaded_image=typed("image", source=typed("file", file_id="file_1")),
    )
    documents = (
        relays(FETCH, document_by_url=typed("document", source=by_url))
        | twins(
            inline_pdf=typed("document", source=inline | {"media_type": "application/pdf"}),
            text=typed("document", source=typed("text", media_type="text/plain", data=URL)),
        )
        | placed(images, document=lambda x: typed("document", source=typed("content", content=[x])))
    )
    text = typed("text", text=f"See {URL} and {json.dumps(by_url)}")
    blocks = twins(
        url_in_text=text,
        search_result=typed("search_result", source=URL, title=URL, content=[text]),
    )
    fetches = dated("web_fetch", 20250910, 20260209, 20260309, 20260318)
    fetch = fetches["web_fetch_20250910"]
    tools = relays(
        FETCH,
        **fetches,
        fetch_from_a_domain=fetch | {"allowed_domains": [HOST]},
        fetch_from_no_domain=fetch | {"allowed_domains": []},
        fetch_but_for_a_domain=fetch | {"blocked_domains": ["other.test"]},
        deferred_fetch=fetch | {"defer_loading": True},
        fetch_with_a_schema=fetch | {"input_schema": typed("object")},
        unknown_tool=typed("teleport_20990101", name="teleport"),
    ) | twins(
        function={"name": "web_fetch", "input_schema": SCHEMA, "input_examples": [LOOKALIKE]},
        custom=typed("custom", name="get", description=URL, input_schema=SCHEMA),
        **dated("web_search", 20250305, 20260209, 20260318),
        search_a_domain=typed("web_search_20250305", name="web_search", allowed_domains=[HOST]),
        **dated("code_execution", 20250522, 20250825, 20260120, 20260521),
        **dated("bash", 20241022, 20250124),
        **dated("text_editor", 20241022, 20250124, 20250429, 20250728),
        **dated("computer", 20241022, 20250124, 20251124),
        **dated("memory", 20250818),
        **dated("wait", 20261101),
        **dated("tool_search_tool_bm25", 20251119),
        **dated("tool_search_tool_regex", 20251119),
        tool_search=typed("tool_search_tool_regex", name="tool_search_tool_regex"),
        browser=typed("browser_toolset_20260801", configs={"navigate": {"enabled": True}}),
        computer=typed("computer_toolset_20260801"),
        advisor=typed("advisor_20260301", name="advisor", model="adviser"),
    )
    some_tools = {name: tools[name] for name in ("web_fetch_20260318", "unknown_tool", "function")}
    server = typed("url", name="far", url=URL)
    found = typed("web_search_result", url=URL, title="A", encrypted_content=DATA)
    cited = [
        typed("web_search_result_location", url=URL, cited_text="a", encrypted_index=DATA),
        typed("search_result_location", source=URL, cited_text="a", search_result_index=0),
    ]
    browser = typed(
        "browser_state",
        tabs=[{"tab_id": "1", "title": "A", "url": URL}],
        state_changes=[typed("download_started", download_id="1", url=URL)],
    )
    return (
        placed(
            images | documents | blocks,
            message=lambda block: says("user", block),
            tool_result=lambda block: says("user", result("tool_result", [block])),
        )
        | placed(images, mcp_result=lambda x: says("assistant", result("mcp_tool_result", [x])))
        | placed(documents, fetch_result=fetched)
        | placed(tools, tools=lambda tool: {"tools": [tool]})
        | placed(
            some_tools,
            system_message=lambda tool: says("system", added(tool)),
            user_message=lambda tool: says("user", added(tool)),
            compaction=lambda x: says("assistant", typed("compaction", tool_changes=[added(x)])),
        )
        | relays(
            MCP,
            mcp_server={"mcp_servers": [server]},
            mcp_toolset={
                "mcp_servers": [server],
                "tools": [typed("mcp_toolset", mcp_server_name="far")],
            },
        )
        | twins(
            no_mcp_server={"mcp_servers": []},
            call=says("assistant", typed("tool_use", id="toolu_1", name="get", input=LOOKALIKE)),
            result=says("user", result("tool_result", json.dumps(LOOKALIKE))),
            browser_state=says("user", result("tool_result", [browser])),
            earlier_search=says(
                "assistant",
                typed("server_tool_use", id="toolu_1", name="web_search", input={"query": URL}),
                result("web_search_tool_result", [found]),
                text | {"citations": cited},
            ),
            earlier_mcp_call=says(
                "assistant",
                typed("mcp_tool_listing", mcp_server_name="far", tools=[tools["function"][1]]),
                typed("mcp_tool_use", id="toolu_1", name="get", server_name="far", input=LOOKALIKE),
                result("mcp_tool_result", [text]),
            ),
            output_schema={"output_config": {"format": typed("json_schema", schema=SCHEMA)}},
            system_prompt={"system": [text], "metadata": {"user_id": URL}},
        )
    )


def openai_parts():
    return relays(
        FETCH,
        image_by_url=typed("input_image", image_url=URL, detail="auto"),
        file_by_url=typed("input_file", file_url=URL),
        audio_by_url=typed("input_audio", audio_url=URL),
    ) | twins(
        inline_image=typed("input_image", image_url=PNG, detail="auto"),
        uploaded_image=typed("input_image", file_id="file_1", image_url=None),
        inline_file=typed("input_file", filename="a.pdf", file_data=PNG),
        inline_audio=typed("input_audio", audio_url=f"data:audio/wav;base64,{DATA}"),
        url_in_text=typed("input_text", text=URL),
    )


def openai_tools():
    def interpreter(policy):
        return typed("code_interpreter", container=typed("auto", network_policy=policy))

    def shell(policy):
        return typed("shell", environment=typed("container_auto", network_policy=policy))

    def masked(url):
        return typed("image_generation", input_image_mask={"image_url": url})

    network, none = typed("allowlist", allowed_domains=[HOST]), typed("disabled")
    function = typed("function", name="web_search", parameters=SCHEMA, output_schema=SCHEMA)
    return (
        relays(
            MCP,
            mcp_server=typed("mcp", server_label="far", server_url=URL),
            connector=typed("mcp", server_label="far", connector_id="connector_gmail"),
            mcp_tunnel=typed("mcp", server_label="far", tunnel_id="tunnel_1"),
        )
        | relays(
            FETCH,
            live_search=typed("web_search"),
            live_search_by_choice=typed("web_search", external_web_access=True),
            live_search_of_a_domain=typed("web_search", filters={"allowed_domains": [HOST]}),
            dated_live_search=typed("web_search_2025_08_26"),
            preview_search=typed("web_search_preview"),
            # This tool has no such switch, so the provider may pass over it.
            preview_search_said_to_be_off=typed("web_search_preview", external_web_access=False),
            dated_preview_search=typed("web_search_preview_2025_03_11"),
            interpreter_with_network=interpreter(network),
            shell_with_network=shell(network),
            # A container that was made earlier may have a network.
            earlier_interpreter=typed("code_interpreter", container="cntr_1"),
            earlier_shell=typed(
                "shell", environment=typed("container_reference", container_id="c")
            ),
            mask_by_url=masked(URL),
            unknown_tool=typed("teleport"),
        )
        | twins(
            function=function,
            custom=typed("custom", name="mcp", description=URL),
            namespace=typed("namespace", name="mine", description=URL, tools=[function]),
            cached_search=typed("web_search", external_web_access=False),
            dated_cached_search=typed("web_search_2025_08_26", external_web_access=False),
            file_search=typed("file_search", vector_store_ids=["vs_1"]),
            interpreter=typed("code_interpreter", container=typed("auto")),
            interpreter_without_network=interpreter(none),
            shell_without_network=shell(none),
            own_shell=typed("shell", environment=typed("local")),
            inline_mask=masked(PNG),
            own_tool_search=typed("tool_search", execution="client", parameters=SCHEMA),
            tool_search=typed("tool_search"),
            own_video_read=typed("video_read", execution="client"),
            computer_preview=typed("computer_use_preview", environment="browser"),
            **{name: typed(name) for name in ("computer", "local_shell", "apply_patch", "clock")},
            programs=typed("programmatic_tool_calling"),
        )
    )


def openai_responses():
    def items(*values):
        return {"input": list(values)}

    def output(kind, value):
        return items(typed(f"{kind}_call_output", call_id="call_1", output=value))

    def update(**tools):
        return items(typed("configuration_update", tools=tools))

    tools = openai_tools()
    chosen = ["mcp_server", "live_search", "shell_with_network", "function", "cached_search"]
    found = [
        typed("text_result", url=URL, title="A", snippet="a"),
        typed("image_result", image_url=URL, thumbnail_url=URL, source_website_url=URL),
    ]
    cited = typed("output_text", text="a", annotations=[typed("url_citation", url=URL, title="A")])
    listed = [{"name": "get", "input_schema": SCHEMA}]
    return (
        placed(
            openai_parts(),
            message=lambda part: items({"role": "user", "content": [part]}),
            developer_message=lambda x: items(typed("message", role="developer", content=[x])),
            agent_message=lambda x: items(typed("agent_message", author="a", content=[x])),
            function_output=lambda part: output("function", [part]),
            custom_output=lambda part: output("custom_tool", [part]),
        )
        | placed(
            relays(FETCH, url=URL) | twins(data=PNG),
            screenshot=lambda url: output("computer", typed("computer_screenshot", image_url=url)),
            video_frame=lambda url: output("video_read", {"frames": [{"image_url": url}]}),
            video_sound=lambda url: output("video_read", {"audio": {"audio_url": url}}),
            plot=lambda url: items(
                typed("code_interpreter_call", outputs=[typed("image", url=url)])
            ),
        )
        | placed(tools, tools=lambda tool: {"tools": [tool]})
        | placed(
            {name: tools[name] for name in chosen},
            additional_tools=lambda x: items(
                typed("additional_tools", role="developer", tools=[x])
            ),
            found_tools=lambda tool: items(typed("tool_search_output", tools=[tool])),
            added_tools=lambda tool: update(add=[{"definition": tool}]),
            replaced_tools=lambda tool: update(replace=[{"definition": tool}]),
            namespace=lambda tool: {"tools": [typed("namespace", name="mine", tools=[tool])]},
        )
        | placed(
            {name: tools[name] for name in ("mcp_server", "shell_with_network")}
            | twins(search=typed("web_search"), server=typed("mcp", server_label="far")),
            tool_choice=lambda x: {"tool_choice": typed("allowed_tools", mode="auto", tools=[x])},
        )
        # A stored prompt brings tools that the request does not show.
        | relays(FETCH, stored_prompt={"prompt": {"id": "pmpt_1"}})
        | twins(
            call=items(typed("function_call", name="get", arguments=json.dumps(LOOKALIKE))),
            tool_search_call=items(typed("tool_search_call", arguments=LOOKALIKE)),
            result=output("function", json.dumps(LOOKALIKE)),
            shell_call=items(
                typed("local_shell_call", action=typed("exec", command=[URL], env={"url": URL}))
            ),
            earlier_search=items(
                typed("web_search_call", action=typed("search", sources=[typed("url", url=URL)])),
                typed("web_search_call", action=typed("open_page", url=URL)),
                typed("web_search_call", action=typed("find_in_page", url=URL, pattern="a")),
                typed("message", role="assistant", content=[cited]),
            ),
            earlier_search_results=items(typed("web_search_call", id="ws_1", results=found)),
            earlier_file_search=items(
                typed("file_search_call", queries=["a"], results=[{"attributes": {"url": URL}}])
            ),
            earlier_mcp_call=items(
                typed("mcp_list_tools", server_label="far", tools=listed),
                typed("mcp_call", server_label="far", name="get", arguments="{}", output=URL),
            ),
            removed_tool=update(remove=[typed("function", name="get")]),
            output_schema={"text": {"format": typed("json_schema", name="a", schema=SCHEMA)}},
            metadata={"metadata": {"url": URL, "image_url": URL}, "instructions": URL},
            included={"include": ["message.input_image.image_url"]},
        )
    )


def openai_chat():
    parts = relays(
        FETCH,
        image_by_url=typed("image_url", image_url={"url": URL}),
        image_by_bare_url=typed("image_url", image_url=URL),
    ) | twins(
        inline_image=typed("image_url", image_url={"url": PNG}),
        inline_file=typed("file", file={"filename": "a.pdf", "file_data": PNG}),
        inline_audio=typed("input_audio", input_audio={"data": DATA, "format": "wav"}),
        url_in_text=typed("text", text=URL),
    )
    function = {"name": "get", "parameters": SCHEMA}
    call = typed("function", id="1", function={"name": "get", "arguments": json.dumps(LOOKALIKE)})
    cited = [typed("url_citation", url_citation={"url": URL, "title": "A"})]
    schema = typed("json_schema", json_schema={"name": "a", "schema": SCHEMA})
    return (
        placed(
            parts,
            message=lambda part: {"messages": [{"role": "user", "content": [part]}]},
            tool_result=lambda part: {"messages": [{"role": "tool", "content": [part]}]},
        )
        | relays(
            FETCH,
            live_search={"web_search_options": {}},
            model_that_searches={"model": "gpt-5-search-api"},
            unknown_tool={"tools": [typed("teleport")]},
        )
        | twins(
            function={"tools": [typed("function", function=function)]},
            custom={"tools": [typed("custom", custom={"name": "get", "description": URL})]},
            old_function={"functions": [function]},
            call={"messages": [{"role": "assistant", "tool_calls": [call]}]},
            citation={"messages": [{"role": "assistant", "content": "a", "annotations": cited}]},
            output_schema={"response_format": schema},
            metadata={"metadata": {"url": URL}},
        )
    )


def gemini_says(role, *parts):
    return {"contents": [{"role": role, "parts": list(parts)}]}


def gemini_files():
    def file(uri):
        return {"fileData": {"fileUri": uri, "mimeType": "image/png"}}

    return relays(
        FETCH,
        file_by_url=file(URL),
        file_in_a_bucket=file(f"gs://{BUCKET}"),
    ) | twins(inline_image={"inlineData": {"data": DATA, "mimeType": "image/png"}})


def gemini_contents():
    def result(**fields):
        return gemini_says("user", {"functionResponse": {"name": "get", "response": {}} | fields})

    return placed(
        gemini_files(),
        message=lambda part: gemini_says("user", part),
        function_response=lambda part: result(parts=[part]),
    ) | twins(
        url_in_text=gemini_says("user", {"text": URL}),
        call=gemini_says("model", {"functionCall": {"name": "get", "args": LOOKALIKE}}),
        result=result(response=LOOKALIKE),
        earlier_code=gemini_says(
            "model", {"executableCode": {"code": URL}}, {"codeExecutionResult": {"output": URL}}
        ),
    )


def gemini_config(**tools):
    """What both of Google's APIs take in `config`, with these tables of tools too."""
    declared = [
        {"name": "urlContext", "parametersJsonSchema": SCHEMA, "responseJsonSchema": SCHEMA},
        {"name": "get", "parameters": SCHEMA, "response": SCHEMA},
    ]
    common = relays(
        FETCH,
        url_context={"urlContext": {}},
        url_context_beside_a_function={"functionDeclarations": declared, "urlContext": {}},
    ) | twins(
        function={"functionDeclarations": declared},
        search={"googleSearch": {}},
        search_retrieval={"googleSearchRetrieval": {}},
        code={"codeExecution": {}},
        computer={"computerUse": {"environment": "ENVIRONMENT_BROWSER"}},
    )
    return placed(common | tools, tools=lambda x: {"config": {"tools": [x]}}) | placed(
        gemini_files(), instruction=lambda x: {"config": {"systemInstruction": {"parts": [x]}}}
    )


def gemini_extra_body():
    """Google's servers also take the names in snake case, and one value in place of a list."""
    snake_file = {"file_data": {"file_uri": URL}}
    snake_data = {"inline_data": {"data": DATA, "mime_type": "image/png"}}
    snake_call = {"function_call": {"name": "get", "args": LOOKALIKE}}
    return (
        relays(
            FETCH,
            snake_case_file=gemini_says("user", snake_file),
            snake_case_url_context={"tools": [{"url_context": {}}]},
            lone_file={"system_instruction": {"parts": snake_file}},
            lone_url_context={"tools": {"urlContext": {}}},
            unknown_tool={"tools": [{"teleport": {}}]},
            webhook={"webhookConfig": {"uris": [URL]}},
        )
        | relays(MCP, snake_case_mcp={"tools": [{"mcp_servers": [{"name": "far"}]}]})
        | twins(
            snake_case_image=gemini_says("user", snake_data),
            snake_case_call=gemini_says("model", snake_call),
            snake_case_search={"tools": [{"google_search": {}}]},
            lone_image={"system_instruction": {"parts": snake_data}},
            lone_search={"tools": {"googleSearch": {}}},
        )
    )


def extra_body(body):
    return {"config": {"httpOptions": {"extraBody": body}}}


def gemini():
    server = {"name": "far", "streamableHttpTransport": {"url": URL}}
    tools = relays(MCP, mcp_server={"mcpServers": [server]}) | twins(
        file_search={"fileSearch": {"fileSearchStoreNames": ["fileSearchStores/a"]}}
    )
    schema = {"responseMimeType": "application/json", "responseJsonSchema": SCHEMA}
    search = {"id": "1", "toolType": "GOOGLE_SEARCH_WEB"}
    return (
        gemini_contents()
        | gemini_config(**tools)
        | placed(gemini_extra_body(), extra_body=extra_body)
        # A cache brings tools that the request does not show.
        | relays(FETCH, cache={"config": {"cachedContent": "cachedContents/a"}})
        | twins(
            output_schema={"config": schema},
            part_metadata=gemini_says("user", {"text": "a", "partMetadata": {"url": URL}}),
            earlier_search=gemini_says(
                "model",
                {"toolCall": search | {"args": {"url": URL}}},
                {"toolResponse": search | {"response": LOOKALIKE}},
            ),
        )
    )


def gemini_count():
    """The Gemini API counts a whole request only inside `generateContentRequest`."""
    common = gemini_contents()
    bodies = common | gemini_extra_body()
    return common | placed(bodies, request=lambda x: extra_body({"generateContentRequest": x}))


def vertex_common():
    store = "projects/far/locations/global/collections/a/dataStores/b"
    corpus = "projects/far/locations/us-central1/ragCorpora/1"
    tools = relays(
        FETCH,
        external_api={"retrieval": {"externalApi": {"apiSpec": "SIMPLE_SEARCH", "endpoint": URL}}},
        store_of_another_project={"retrieval": {"vertexAiSearch": {"datastore": store}}},
        corpus_of_another_project={"retrieval": {"vertexRagStore": {"ragCorpora": [corpus]}}},
        # These two send the queries to another company, under the account that the box names.
        exa={"exaAiSearch": {"apiKey": "made-up"}},
        parallel={"parallelAiSearch": {"apiKey": "made-up"}},
    ) | twins(enterprise_search={"enterpriseWebSearch": {"excludeDomains": [HOST]}})
    return gemini_contents() | gemini_config(**tools)


def vertex():
    to_bucket = {"generationOutputConfig": {"outputUriPrefix": f"gs://{BUCKET}"}}
    return (
        vertex_common()
        | relays(FETCH, output_to_a_bucket={"config": to_bucket})
        | twins(labels={"config": {"labels": {"url": "a"}}})
    )


def vertex_count():
    videos = relays(FETCH, video_to_a_bucket={"delivery": "URI", "gcsUri": f"gs://{BUCKET}"})
    return vertex_common() | placed(
        videos | twins(inline_video={"delivery": "INLINE"}),
        format=lambda x: {"config": {"generationConfig": {"responseFormat": [{"video": x}]}}},
    )


def as_bytes(value):
    """What tests/npm/providers.mjs gives the SDK as bytes."""
    return {"$bytes": json.dumps(value)}


def bedrock(data):
    """Converse's fields, which Amazon's own models also take in InvokeModel."""

    def says(role, *blocks):
        return {"messages": [{"role": role, "content": list(blocks)}]}

    def result(block):
        return says("user", {"toolResult": {"toolUseId": "1", "content": [block]}})

    def media(**formats):
        bucket = {"s3Location": {"uri": f"s3://{BUCKET}", "bucketOwner": "111122223333"}}
        return placed(
            relays(FETCH, bucket=bucket) | twins(bytes={"bytes": data}),
            **{
                name: lambda x, name=name, form=form: {name: {"format": form, "source": x}}
                for name, form in formats.items()
            },
        )

    blocks = media(image="png", document="pdf", video="mp4") | twins(
        url_in_text={"text": f"{URL} s3://{BUCKET}"},
        search_result={"searchResult": {"source": URL, "title": "A", "content": [{"text": "a"}]}},
    )
    tools = relays(FETCH, unknown_tool={"systemTool": {"name": "teleport"}}) | twins(
        function={"toolSpec": {"name": "get", "inputSchema": {"json": SCHEMA}}},
        code={"systemTool": {"name": "nova_code_interpreter"}},
        cache_point={"cachePoint": typed("default")},
    )
    of_anthropic = anthropic()
    chosen = ["mcp_server", "web_fetch_20250910 in tools", "bash_20250124 in tools"]
    chosen += ["image_by_url in message", "function in tools"]
    cited = {"source": URL, "location": {"web": {"url": URL, "domain": HOST}}}
    return (
        placed(blocks | media(audio="wav"), message=lambda block: says("user", block))
        | placed(blocks, tool_result=result)
        | placed(tools, tools=lambda tool: {"toolConfig": {"tools": [tool]}})
        | placed(
            {name: of_anthropic[name] for name in chosen},
            additional_fields=lambda fields: {"additionalModelRequestFields": fields},
        )
        | twins(
            call=says(
                "assistant", {"toolUse": {"toolUseId": "1", "name": "a", "input": LOOKALIKE}}
            ),
            result=result({"json": LOOKALIKE}),
            citation=says("assistant", {"citationsContent": {"citations": [cited]}}),
        )
    )


def bedrock_converse():
    return bedrock(as_bytes("hello")) | twins(metadata={"requestMetadata": {"url": URL}})


def bedrock_invoke():
    """The body is in the form of whichever model is called."""
    hi = [{"role": "user", "content": PROMPT}]
    video = relays(FETCH, bucket={"s3Location": {"uri": f"s3://{BUCKET}"}})
    version = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 100}
    # Bedrock's Chat Completions models cannot search.
    searches = ("citation", "model_that_searches")
    chat = {name: case for name, case in openai_chat().items() if name not in searches}
    return (
        placed(anthropic(), anthropic=lambda fields: version | {"messages": hi} | fields)
        | placed(bedrock(DATA), nova=lambda fields: {"schemaVersion": "messages-v1"} | fields)
        | placed(chat, openai=lambda fields: {"messages": hi} | fields)
        | placed(video | twins(inline={"base64String": DATA}), media=lambda x: {"mediaSource": x})
    )
