/* What the inspector found in one request. The inspector reads hostile bytes, so the broker checks
 * these facts as it decodes them, and verdict.h decides by them. */
#pragma once

#include "lib/base/error.h"
#include "lib/policy/host.h"
#include "lib/policy/policy.h"

/* A name goes into the log and into a person's question, so it is short, and has no control
 * character. */
#define FACT_NAME_MAX 256
#define FACT_MODELS_MAX 16
#define FACT_TOOLS_MAX 256
#define FACT_PREVIEW_MAX (8 * KIB)

/* One use of a tool. A tool that is confined to several hosts has an entry for each. */
struct tool_use {
    enum tool_class class;
    char *name; /* the provider's type name, or the name of an MCP server's tool */
    /* For TOOL_FETCH and TOOL_MCP: the only place that the provider would contact. The host is ""
     * if the request does not confine it. */
    struct authority place;
    bool with_subdomains;
};

struct facts {
    char *fault; /* why the request cannot be read in exactly one way; or NULL */

    /* The first is the one that answers, and is "" if the request names none. Any others are those
     * that it may call or fall back to. Empty for MCP. */
    struct strlist models;
    struct tool_use *tools;
    size_t tool_count;

    bool is_billed;
    uint64_t input_bytes; /* of the decoded request, less its images and other binary data */
    uint64_t output_most; /* the cap on all of its answers together; 0 if the request sets none */
    /* The provider adds input whose size the request does not show: a stored conversation, a file,
     * or a tool's results. */
    bool has_hidden_input;

    /* For MCP. */
    bool is_batch;
    struct strlist ids; /* of each JSON-RPC request, as JSON; bounded as tools and names are */
    char *preview;      /* each call's tool and arguments; or NULL */
};

void facts_free(struct facts *facts);
bool fact_name_is_valid(const char *name);
/* Copies USE, unless an equal one is listed. Fails, with a sentence for the box, if its name is not
 * valid or there are too many. */
int facts_add_tool(struct facts *facts, const struct tool_use *use, struct error *err);

int buf_put_facts(struct buf *buf, const struct facts *facts);
/* FACTS starts as { 0 }, and is to be freed whatever the result. */
int reader_facts(struct reader *reader, struct facts *facts);
