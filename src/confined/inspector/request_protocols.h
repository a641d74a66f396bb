/* Each protocol's reading of a request, from request_PROTOCOL.c. */
#pragma once

#include "confined/inspector/uses.h"
#include "lib/http/head.h"
#include "lib/policy/operations.h"

struct model_request {
    const struct http_head *head;
    const char *path;
    const struct operation *operation;
    const char *model; /* from the path and decoded, or NULL */
};

/* Walks WALK's body, which is an object. The first model that it adds is the one that answers. */
typedef int request_reader(struct walk *walk, const struct model_request *request);
request_reader anthropic_read_request, openai_read_request, gemini_read_request,
    bedrock_read_request;

/* Bedrock also carries requests in Anthropic's and OpenAI's formats. */
extern const struct row anthropic_request[], anthropic_block[], anthropic_tools[],
    anthropic_anywhere[], openai_function[];
