#include "confined/inspector/reply_fields.h"

#include "lib/base/text.h"

#define FIELDS(...) ((const struct field[]){ __VA_ARGS__, { 0 } })

static const struct field anthropic_figures[] = {
    { "input_tokens", MEANS_INPUT },
    { "cache_read_input_tokens", MEANS_EXTRA_READ },
    { "cache_creation_input_tokens", MEANS_EXTRA_WRITE },
    { "output_tokens", MEANS_OUTPUT },
    { 0 },
};

static const struct field iteration[] = {
    { "type", MEANS_ITERATION_TYPE },
    { .inner = anthropic_figures },
};

static const struct field anthropic_usage[] = {
    { "iterations", MEANS_ITERATION, iteration },
    { .inner = anthropic_figures },
};

static const struct field anthropic_delta[] = {
    { "text", MEANS_TEXT },    { "thinking", MEANS_TEXT },      { "partial_json", MEANS_TEXT },
    { "content", MEANS_TEXT }, { "stop_reason", MEANS_FINISH }, { 0 },
};

static const struct field anthropic[] = {
    { "type", MEANS_TYPE },
    { "delta", .inner = anthropic_delta },
    { "usage", .inner = anthropic_usage },
    { "message", .inner = FIELDS({ "usage", .inner = anthropic_usage }) },
    { "content", MEANS_ITEM, FIELDS({ "text", MEANS_TEXT }) },
    { "error", MEANS_ERROR },
    { 0 },
};

static const struct field openai_details[] = {
    { "cached_tokens", MEANS_CACHE_READ },
    { "cache_write_tokens", MEANS_CACHE_WRITE },
    { 0 },
};

static const struct field openai_usage[] = {
    { "input_tokens", MEANS_ALL_INPUT },
    { "input_tokens_details", .inner = openai_details },
    { "output_tokens", MEANS_OUTPUT },
    { "prompt_tokens", MEANS_ALL_INPUT },
    { "prompt_tokens_details", .inner = openai_details },
    { "completion_tokens", MEANS_OUTPUT },
    { "total_tokens", MEANS_TOTAL },
    { 0 },
};

static const struct field chat_message[] = {
    { "content", MEANS_TEXT },
    { "refusal", MEANS_TEXT },
    { "reasoning", MEANS_TEXT },
    { "reasoning_content", MEANS_TEXT },
    { "tool_calls", MEANS_ITEM,
      FIELDS({ "function", .inner = FIELDS({ "arguments", MEANS_TEXT }) }) },
    { 0 },
};

static const struct field chat_choice[] = {
    { "delta", .inner = chat_message },
    { "message", .inner = chat_message },
    { "text", MEANS_TEXT }, /* of a legacy completion */
    { "finish_reason", MEANS_FINISH },
    { 0 },
};

static const struct field openai_response[] = {
    { "usage", .inner = openai_usage },
    { "status", MEANS_STATUS },
    { "output", MEANS_ITEM },
    { "error", MEANS_ERROR },
    { 0 },
};

static const struct field openai[] = {
    { "type", MEANS_TYPE },
    { "delta", MEANS_TEXT },
    { "choices", MEANS_CHOICE, chat_choice },
    { "response", .inner = openai_response },
    { .inner = openai_response },
};

/* request_gemini.c refuses the ways to leave some of these out of a reply. */
static const struct field gemini_usage[] = {
    { "promptTokenCount", MEANS_ALL_INPUT },
    { "toolUsePromptTokenCount", MEANS_TOOL_INPUT },
    { "cachedContentTokenCount", MEANS_CACHE_READ },
    { "candidatesTokenCount", MEANS_ANSWER_OUTPUT },
    { "thoughtsTokenCount", MEANS_THOUGHT_OUTPUT },
    { "totalTokenCount", MEANS_TOTAL },
    { 0 },
};

static const struct field gemini_candidate[] = {
    { "content", .inner = FIELDS({ "parts", .inner = FIELDS({ "text", MEANS_TEXT }) }) },
    { "index", MEANS_INDEX },
    { "finishReason", MEANS_FINISH },
    { 0 },
};

static const struct field gemini_response[] = {
    { "candidates", MEANS_CANDIDATE, gemini_candidate },
    { "usageMetadata", .inner = gemini_usage },
    { "promptFeedback", .inner = FIELDS({ "blockReason", MEANS_FINISH }) },
    { "embedding", MEANS_EMBEDDING },
    { "embeddings", MEANS_EMBEDDING },
    { "error", MEANS_ERROR },
    { 0 },
};

/* Code Assist, which Gemini CLI uses under a login, wraps each response. */
static const struct field gemini[] = {
    { "response", .inner = gemini_response },
    { .inner = gemini_response },
};

/* Converse's names, Nova's, and those of the models that answer as OpenAI or Anthropic does. */
static const struct field bedrock_usage[] = {
    { "inputTokens", MEANS_INPUT },
    { "cacheReadInputTokens", MEANS_EXTRA_READ },
    { "cacheWriteInputTokens", MEANS_EXTRA_WRITE },
    { "outputTokens", MEANS_OUTPUT },
    { "totalTokens", MEANS_TOTAL },
    { "cacheReadInputTokenCount", MEANS_EXTRA_READ },
    { "cacheWriteInputTokenCount", MEANS_EXTRA_WRITE },
    { "prompt_tokens", MEANS_ALL_INPUT },
    { "prompt_tokens_details", .inner = openai_details },
    { "completion_tokens", MEANS_OUTPUT },
    { "total_tokens", MEANS_TOTAL },
    { .inner = anthropic_usage },
};

static const struct field bedrock_metrics[] = {
    { "inputTokenCount", MEANS_INPUT },
    { "cacheReadInputTokenCount", MEANS_EXTRA_READ },
    { "cacheWriteInputTokenCount", MEANS_EXTRA_WRITE },
    { "outputTokenCount", MEANS_OUTPUT },
    { 0 },
};

static const struct field bedrock_delta[] = {
    { "toolUse", .inner = FIELDS({ "input", MEANS_TEXT }) },
    { "reasoningContent", .inner = FIELDS({ "text", MEANS_TEXT }) },
    { .inner = anthropic_delta },
};

static const struct field bedrock[] = {
    { "delta", .inner = bedrock_delta },
    { "usage", .inner = bedrock_usage },
    { "amazon-bedrock-invocationMetrics", MEANS_METRICS, bedrock_metrics },
    { "choices", MEANS_CHOICE, chat_choice },
    /* Nova */
    { "contentBlockDelta", .inner = FIELDS({ "delta", .inner = bedrock_delta }) },
    { "metadata", .inner = FIELDS({ "usage", .inner = bedrock_usage }) },
    /* Llama */
    { "generation", MEANS_TEXT },
    { "prompt_token_count", MEANS_INPUT },
    { "generation_token_count", MEANS_OUTPUT },
    /* Titan */
    { "outputText", MEANS_TEXT },
    { "inputTextTokenCount", MEANS_INPUT },
    { "results", .inner = FIELDS({ "tokenCount", MEANS_OUTPUT }) },
    { "embedding", MEANS_EMBEDDING },
    { .inner = anthropic },
};

const struct field *reply_fields_of(enum protocol protocol)
{
    static const struct field tops[PROTOCOLS] = {
        [PROTOCOL_ANTHROPIC] = { "", MEANS_EVENT, anthropic },
        [PROTOCOL_OPENAI] = { "", MEANS_EVENT, openai },
        [PROTOCOL_GEMINI] = { "", MEANS_EVENT, gemini },
        [PROTOCOL_BEDROCK] = { "", MEANS_EVENT, bedrock },
    };
    return &tops[protocol];
}

/* The first row that a type starts with decides. */
static const struct {
    const char *prefix;
    enum event_kind kind;
} event_types[] = {
    /* Anthropic */
    { "content_block_", EVENT_OUTPUT },
    { "message_start", EVENT_OPENING },
    { "message_stop", EVENT_STOP },
    { "error", EVENT_ERROR },
    /* OpenAI */
    { "response.created", EVENT_OPENING },
    { "response.queued", EVENT_OPENING },
    { "response.in_progress", EVENT_OPENING },
    { "response.completed", EVENT_LAST },
    { "response.incomplete", EVENT_LAST },
    { "response.failed", EVENT_FAILURE },
    { "response.metadata", EVENT_IDLE },
    { "response.", EVENT_OUTPUT },
    /* Bedrock, which has them in headers */
    { "contentBlock", EVENT_OUTPUT },
    { "messageStart", EVENT_OPENING },
    { "metadata", EVENT_LAST },
};

enum event_kind event_kind_of(const char *type)
{
    for (size_t i = 0; i < COUNT(event_types); i++)
        if (text_after(type, event_types[i].prefix))
            return event_types[i].kind;
    return EVENT_IDLE;
}
