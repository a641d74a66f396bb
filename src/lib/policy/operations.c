#include "lib/policy/operations.h"

#include "lib/base/text.h"
#include "lib/policy/target.h"

/* The first that matches decides. */
static const struct operation operations[] = {
    { PROTOCOL_ANTHROPIC, OPERATION_POSTS, NULL, "/v1/messages" },
    { PROTOCOL_ANTHROPIC, OPERATION_POSTS, NULL, "/v1/messages/count_tokens", true },
    /* As Vertex AI serves it. */
    { PROTOCOL_ANTHROPIC, OPERATION_POSTS, NULL, "/anthropic/models/count-tokens:rawPredict",
      true },
    { PROTOCOL_ANTHROPIC, OPERATION_POSTS, "/anthropic/models/", ":rawPredict" },
    { PROTOCOL_ANTHROPIC, OPERATION_POSTS, "/anthropic/models/", ":streamRawPredict" },
    { PROTOCOL_ANTHROPIC, OPERATION_LISTS, NULL, "/v1/models" },
    { PROTOCOL_ANTHROPIC, OPERATION_LISTS, "/v1/models/", "" },

    { PROTOCOL_OPENAI, OPERATION_CONVERSES, NULL, "/responses" },
    { PROTOCOL_OPENAI, OPERATION_POSTS, NULL, "/responses/compact" },
    { PROTOCOL_OPENAI, OPERATION_POSTS, NULL, "/responses/input_tokens", true },
    { PROTOCOL_OPENAI, OPERATION_POSTS, NULL, "/chat/completions" },
    { PROTOCOL_OPENAI, OPERATION_POSTS, NULL, "/completions" },
    { PROTOCOL_OPENAI, OPERATION_POSTS, NULL, "/embeddings" },
    { PROTOCOL_OPENAI, OPERATION_LISTS, NULL, "/models" },
    { PROTOCOL_OPENAI, OPERATION_LISTS, "/models/", "" },

    { PROTOCOL_GEMINI, OPERATION_POSTS, "/models/", ":generateContent" },
    { PROTOCOL_GEMINI, OPERATION_POSTS, "/models/", ":streamGenerateContent" },
    { PROTOCOL_GEMINI, OPERATION_POSTS, "/models/", ":countTokens", true },
    { PROTOCOL_GEMINI, OPERATION_POSTS, "/models/", ":embedContent" },
    { PROTOCOL_GEMINI, OPERATION_POSTS, "/models/", ":batchEmbedContents" },
    { PROTOCOL_GEMINI, OPERATION_POSTS, "/tunedModels/", ":generateContent" },
    { PROTOCOL_GEMINI, OPERATION_POSTS, "/tunedModels/", ":streamGenerateContent" },
    { PROTOCOL_GEMINI, OPERATION_POSTS, "/endpoints/", ":generateContent" },
    { PROTOCOL_GEMINI, OPERATION_POSTS, "/endpoints/", ":streamGenerateContent" },
    { PROTOCOL_GEMINI, OPERATION_POSTS, "/endpoints/", ":countTokens", true },
    { PROTOCOL_GEMINI, OPERATION_LISTS, NULL, "/models" },
    { PROTOCOL_GEMINI, OPERATION_LISTS, "/models/", "" },

    { PROTOCOL_BEDROCK, OPERATION_POSTS, "/model/", "/converse" },
    { PROTOCOL_BEDROCK, OPERATION_POSTS, "/model/", "/converse-stream" },
    { PROTOCOL_BEDROCK, OPERATION_POSTS, "/model/", "/invoke" },
    { PROTOCOL_BEDROCK, OPERATION_POSTS, "/model/", "/invoke-with-response-stream" },
    { PROTOCOL_BEDROCK, OPERATION_POSTS, "/model/", "/count-tokens", true },
};

/* The prefixes under which the providers themselves serve those. */
static const struct {
    enum protocol protocol;
    const char *prefix;
} provider_prefixes[] = {
    { PROTOCOL_ANTHROPIC, "" },
    { PROTOCOL_ANTHROPIC, "/v1*/projects/*/locations/*/publishers" },
    { PROTOCOL_OPENAI, "/v1" },
    { PROTOCOL_OPENAI, "/backend-api/codex" },
    { PROTOCOL_OPENAI, "/openai/v1" },
    { PROTOCOL_OPENAI, "/openai/deployments/*" },
    { PROTOCOL_GEMINI, "/v1*" },
    { PROTOCOL_GEMINI, "/v1*/publishers/google" },
    { PROTOCOL_GEMINI, "/v1*/projects/*/locations/*" },
    { PROTOCOL_GEMINI, "/v1*/projects/*/locations/*/publishers/google" },
    { PROTOCOL_BEDROCK, "" },
};

static bool takes_body(const struct operation *operation, enum protocol protocol)
{
    return operation->protocol == protocol && operation->kind != OPERATION_LISTS;
}

const char *operation_model(const struct operation *operation, const char *path, size_t *len)
{
    if (!operation->folder || !text_ends_with(path, operation->suffix))
        return NULL;
    size_t end = strlen(path) - strlen(operation->suffix), start = end;
    while (start > 0 && path[start - 1] != '/')
        start--;
    size_t folder_len = strlen(operation->folder);
    *len = end - start;
    bool is_in_folder =
        start >= folder_len && text_after(path + start - folder_len, operation->folder);
    return is_in_folder && *len > 0 ? path + start : NULL;
}

/* Clients escape the ':', '/' and '@' in a model's name. For Google, a ':' starts another
 * operation's name. */
static bool is_plain_name(const struct operation *operation, const char *name, size_t len)
{
    bool is_google = operation->protocol == PROTOCOL_GEMINI || operation->suffix[0] == ':';
    for (size_t i = 0; i < len; i++) {
        bool is_separator =
            strncasecmp(name + i, "%3a", 3) == 0 || strncasecmp(name + i, "%2f", 3) == 0;
        if (is_separator || name[i] == ':' ? is_google
                                           : name[i] == '%' && !text_after(name + i, "%40"))
            return false;
    }
    return true;
}

/* Without regard to letter case. */
static bool ends_like(const char *path, const struct operation *operation)
{
    size_t len = strlen(path), suffix_len = strlen(operation->suffix);
    return len >= suffix_len && strcasecmp(path + len - suffix_len, operation->suffix) == 0 &&
           (!operation->folder || strcasestr(path, operation->folder));
}

static bool is_plain(const struct operation *operation, const char *path)
{
    if (strchr(path, ';') || strstr(path, "//"))
        return false;
    const char *escape = strchr(path, '%');
    if (!operation->folder)
        return !escape && text_ends_with(path, operation->suffix);
    size_t len;
    const char *name = operation_model(operation, path, &len);
    return name && (!escape || escape >= name) && is_plain_name(operation, name, len);
}

const struct operation *operation_find(enum protocol protocol, const char *path)
{
    for (const struct operation *one = operations; one < operations + COUNT(operations); one++) {
        if (one->protocol != protocol || !ends_like(path, one))
            continue;
        if (is_plain(one, path))
            return one;
        /* A later row must not match the odd spelling of this one. */
        if (!one->folder)
            return NULL;
    }
    return NULL;
}

enum operation_kind operation_kind_of(enum protocol protocol, const char *path)
{
    const struct operation *operation = operation_find(protocol, path);
    return operation ? operation->kind : OPERATION_UNKNOWN;
}

bool operation_resembles(enum protocol protocol, const char *path)
{
    AUTO_FREE char *folded = strdup(path);
    if (!folded)
        return true;
    path_fold(folded);
    for (const struct operation *one = operations; one < operations + COUNT(operations); one++)
        if (takes_body(one, protocol) && (ends_like(path, one) || ends_like(folded, one)))
            return true;
    return false;
}

/* Each star in SHAPE takes what PATTERN has in its place, such as the name of a project. */
static bool matches_shape(const char *pattern, const char *shape)
{
    AUTO_BUF struct buf path = { 0 };
    for (const char *at = pattern; *shape; shape++) {
        size_t len = *shape == '*' ? strcspn(at, "/:") : *at == *shape;
        if (*shape == '*')
            buf_add(&path, at, len);
        else
            buf_add(&path, shape, 1);
        at += len;
        /* Past a star or a difference in the pattern, go on from its next segment. */
        if (shape[1] == '/')
            at += strcspn(at, "/");
    }
    return path.failed || path_matches(pattern, buf_text(&path));
}

bool operation_is_matched(enum protocol protocol, const char *pattern)
{
    for (const struct operation *one = operations; one < operations + COUNT(operations); one++) {
        for (size_t i = 0; i < COUNT(provider_prefixes) && takes_body(one, protocol); i++) {
            if (provider_prefixes[i].protocol != protocol)
                continue;
            AUTO_FREE char *shape =
                text_format("%s%s%s%s", provider_prefixes[i].prefix, one->folder ?: "",
                            one->folder ? "*" : "", one->suffix);
            if (!shape || matches_shape(pattern, shape))
                return true;
        }
    }
    return false;
}
