/* Google's Gemini API, also as Vertex AI serves it. */
#include "confined/inspector/request_protocols.h"
#include "lib/base/text.h"

#define FILE_ID_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

static const struct row blob[] = { { "data", read_binary }, { 0 } };
static const struct row call[] = { { "args", OPAQUE }, { "partialArgs", OPAQUE }, { 0 } };
static const struct row result[] = { { "response", OPAQUE }, { 0 } };

static const struct row part[] = {
    { "functionCall", read_inner, call },
    { "toolCall", read_inner, call },
    { "functionResponse", read_inner, result },
    { "toolResponse", read_inner, result },
    { "partMetadata", OPAQUE },
    { 0 },
};

static const struct row content[] = { { "parts", read_inner, part }, { 0 } };

static const struct row function[] = {
    { "parameters", OPAQUE },
    { "parametersJsonSchema", OPAQUE },
    { "response", OPAQUE },
    { "responseJsonSchema", OPAQUE },
    { 0 },
};

static const struct row search[] = { { "excludeDomains", OPAQUE }, { 0 } };
static const struct row external_api[] = { { "endpoint", read_address }, { 0 } };

static const struct row transport[] = {
    { "url", read_address },
    { "headers", read_headers },
    { 0 },
};

static const struct row mcp_server[] = {
    { "streamableHttpTransport", read_inner, transport },
    { 0 },
};

/* The last row takes in Vertex AI's own stores, which may be in anyone's project. */
static const struct row retrieval[] = {
    { "externalApi", read_servers, external_api, .class = TOOL_FETCH },
    { "disableAttribution", read_inner },
    { "*", read_use, .class = TOOL_FETCH },
    { 0 },
};

/* The last row takes in the search engines of other firms, which are called with a
 * key that the box chooses. */
static const struct row tool[] = {
    { "functionDeclarations", read_inner, function },
    { "computerUse", read_inner },
    { "googleSearch", read_use, search, .class = TOOL_SEARCH },
    { "googleSearchRetrieval", read_use, search, .class = TOOL_SEARCH },
    { "enterpriseWebSearch", read_use, search, .class = TOOL_SEARCH },
    { "googleMaps", read_use, .class = TOOL_SEARCH },
    { "fileSearch", read_use, .class = TOOL_SEARCH },
    { "retrieval", read_inner, retrieval },
    { "codeExecution", read_use, .class = TOOL_CODE },
    { "mcpServers", read_servers, mcp_server, .class = TOOL_MCP },
    { "urlContext", read_use, .class = TOOL_FETCH },
    { "*", read_use, .class = TOOL_FETCH },
    { 0 },
};

/* A file that was uploaded to the provider is files/ID, or https://HOST/VERSION/files/ID. */
static int read_file_uri(struct walk *walk, const struct visit *visit)
{
    struct authority place;
    const char *path = url_place(visit->value, &place), *name = member_text(visit->value) ?: "";
    const char *id = path && text_equal(place.host, walk->host)
                         ? text_after(path, "/v1beta/files/") ?: text_after(path, "/v1/files/")
                         : text_after(name, "files/");
    if (!id || id[strspn(id, FILE_ID_CHARACTERS)])
        return read_location(walk, visit);
    walk->facts->has_hidden_input = true;
    return 0;
}

/* In a body, a model is named by its whole resource name. */
static int read_resource_model(struct walk *walk, const struct visit *visit)
{
    const char *name = member_text(visit->value), *slash = name ? strrchr(name, '/') : NULL;
    const char *folder = slash ? memrchr(name, '/', (size_t)(slash - name)) : NULL;
    const char *last = folder ? folder + 1 : name;
    return walk_add_model(walk, last ? text_after(last, "models/") ?: last : NULL);
}

static int read_automatic_model(struct walk *walk, const struct visit *visit)
{
    TRY(walk_add_model(walk, "gemini-default"));
    return read_inner(walk, visit);
}

static const struct row anywhere[] = {
    { "tools", read_inner, tool },
    { "inlineData", read_inner, blob },
    { "fileUri", read_file_uri },
    { "modelName", read_resource_model },
    { "autoMode", read_automatic_model },
    /* A cache has tools of its own. */
    { "cachedContent", read_use, .class = TOOL_FETCH },
    { 0 },
};

static const struct row text_format_config[] = { { "schema", OPAQUE }, { 0 } };
static const struct row response_format[] = {
    { "text", read_inner, text_format_config },
    { 0 },
};

static const struct row generation_config[] = {
    { "maxOutputTokens", read_cap },
    { "candidateCount", read_choices },
    { "responseSchema", OPAQUE },
    { "responseJsonSchema", OPAQUE },
    { "responseFormat", read_inner, response_format },
    { 0 },
};

static const struct row any_request[] = {
    { "model", read_resource_model },
    { "contents", read_inner, content },
    { "content", read_inner, content },
    { "systemInstruction", read_inner, content },
    { "generationConfig", read_inner, generation_config },
    { "continuationToken", read_hidden },
    { "generateContentRequest", read_uncapped, any_request },
    { "requests", read_uncapped, any_request },
    { "labels", OPAQUE },
    { 0 },
};

/* Google's front end takes a request's fields, its method and its format from the query too. */
static int check_query(const char *target, struct error *err)
{
    static const char *const harmless[] = {
        "",
        "alt=sse",
        "alt=json",
        "%24alt=json%3Benum-encoding%3Dint",
        "$alt=json;enum-encoding=int",
    };
    for (const char *at = strchr(target, '?'); at; at = strchr(at, '&')) {
        size_t len = strcspn(++at, "&");
        bool is_known = text_after(at, "key=") && !memchr(at, ';', len);
        for (size_t i = 0; i < COUNT(harmless); i++)
            is_known |= strlen(harmless[i]) == len && text_after(at, harmless[i]);
        if (!is_known)
            return fail(err, -EBADMSG, "its query may hold only key, alt=sse and alt=json");
    }
    return 0;
}

static int check_headers(const struct http_head *head, struct error *err)
{
    for (size_t i = 0; i < head->field_count; i++)
        if (http_same_name(head->fields[i].name, "x-goog-fieldmask"))
            return fail(err, -EBADMSG, "its X-Goog-FieldMask header could hide the reply's usage");
    return 0;
}

int gemini_read_request(struct walk *walk, const struct model_request *request)
{
    walk->anywhere = anywhere;
    walk->takes_snake_case = true;
    TRY(check_query(request->head->target, walk->err));
    TRY(check_headers(request->head, walk->err));
    /* A tuned model keeps its folder, because its owner chooses its name. */
    const char *folder = request->operation->folder + 1;
    AUTO_FREE char *model =
        text_format("%s%s", text_equal(folder, "models/") ? "" : folder, request->model);
    TRY(model ? walk_add_model(walk, model) : fail_memory(walk->err));
    return walk_object(walk, walk->body, any_request);
}
