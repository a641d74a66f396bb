#include "confined/inspector/walk.h"

#include "confined/inspector/uses.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <sys/param.h>

#define CAP_MAX ((uint64_t)1 << 31)
#define CHOICES_MAX 1024

/* The ends of folded keys whose value says where something is, with or without a scheme. Each may
 * also be in the plural. */
static const char *const location_endings[] = { "url",    "uri",      "uriprefix", "s3location",
                                                "host",   "hostname", "domain",    "endpoint",
                                                "server", "webhook",  "callback" };

/* Folded keys whose strings are free text, which may well start with a URL. */
static const char *const text_keys[] = {
    // clang-format off
    "text", "content", "name", "description", "thinking", "output", "input", "arguments", "prompt",
    "system", "title", "context", "instructions", "summary", "reasoning", "reasoningcontent",
    "refusal", "reason", "stdout", "stderr", "lines", "code", "logs", "result", "error", "message",
    "query", "queries", "filename", "displayname", "stop", "stopsequences", "suffix", "inputtext",
    "texts", "user", "promptcachekey", "safetyidentifier", "serverdescription", "errormessage",
    "transcript",
    // clang-format on
};

static bool is_location_key(const struct folded_key *key)
{
    size_t end = key->len - (key->len > 0 && key->text[key->len - 1] == 's');
    for (size_t i = 0; i < COUNT(location_endings); i++) {
        size_t len = strlen(location_endings[i]);
        if (end >= len && memcmp(key->text + end - len, location_endings[i], len) == 0)
            return true;
    }
    return false;
}

static bool is_text_key(const struct folded_key *key)
{
    for (size_t i = 0; i < COUNT(text_keys); i++)
        if (key->text[0] == text_keys[i][0] && text_equal(key->text, text_keys[i]))
            return true;
    return false;
}

/* As a browser reads it, which skips blanks at the start, and tabs and line ends anywhere. */
static bool looks_like_url(const json_t *value)
{
    const char *at = json_string_value(value), *end = at + json_string_length(value);
    char scheme[16] = "";
    while (at < end && (uint8_t)*at <= ' ')
        at++;
    size_t len = 0;
    for (; *at && len < sizeof scheme - 1; at++) {
        if (isalnum((uint8_t)*at) || strchr("+.-", *at))
            scheme[len++] = (char)tolower((uint8_t)*at);
        else if (!strchr("\t\r\n", *at))
            break;
    }
    return *at == ':' && (text_equal(scheme, "http") || text_equal(scheme, "https") ||
                          text_equal(scheme, "data") || (len > 1 && at[1] == '/'));
}

struct snake_name snake_case(const char *key)
{
    struct snake_name name;
    size_t len = 0;
    for (const char *at = key; *at && len < sizeof name.text - 2; at++) {
        if (at > key && isupper((uint8_t)*at) &&
            (islower((uint8_t)at[-1]) || isdigit((uint8_t)at[-1])))
            name.text[len++] = '_';
        name.text[len++] = (char)tolower((uint8_t)*at);
    }
    name.text[len] = '\0';
    return name;
}

int walk_each(struct walk *walk, const struct visit *visit, visitor *read)
{
    if (!json_is_array(visit->value))
        return json_is_null(visit->value) ? 0 : read(walk, visit);
    struct visit element = *visit;
    for (size_t i = 0; (element.value = json_array_get(visit->value, i)); i++) {
        /* Python makes an object of a list of pairs, whose keys the walk would take for text. */
        if (json_array_size(element.value) == 2 && json_is_string(json_array_get(element.value, 0)))
            return fail(walk->err, -EBADMSG,
                        "it has a list of pairs, which some servers read as an object");
        TRY(walk_each(walk, &element, read));
    }
    return 0;
}

static int visit_fields(struct walk *walk, const struct visit *visit)
{
    return walk_object(walk, visit->value, visit->row->inner);
}

static int visit_unknown(struct walk *walk, const struct visit *visit)
{
    bool is_url = json_is_string(visit->value) && looks_like_url(visit->value);
    return is_url ? use_url(walk, visit) : visit_fields(walk, visit);
}

static int visit_binary(struct walk *walk, const struct visit *visit)
{
    if (!json_is_string(visit->value) || looks_like_url(visit->value))
        return visit_unknown(walk, visit);
    use_binary(walk, visit->value);
    return 0;
}

static int visit_location(struct walk *walk, const struct visit *visit)
{
    return json_is_string(visit->value) ? use_url(walk, visit) : visit_fields(walk, visit);
}

int read_inner(struct walk *walk, const struct visit *visit)
{
    return walk_each(walk, visit, visit_fields);
}

int read_binary(struct walk *walk, const struct visit *visit)
{
    return walk_each(walk, visit, visit_binary);
}

int read_hidden(struct walk *walk, const struct visit *visit)
{
    walk->facts->has_hidden_input = true;
    return walk_each(walk, visit, visit_unknown);
}

/* The outermost such field names the use. The box could choose a name further in, by adding a field
 * that the server ignores. */
int read_location(struct walk *walk, const struct visit *visit)
{
    const char *outer = walk->use_name;
    walk->use_name = outer ?: visit->name;
    int result = walk_each(walk, visit, visit_location);
    walk->use_name = outer;
    return result;
}

static const struct row *find_row(const struct row *row, const struct folded_key *key,
                                  const char *type)
{
    for (; row; row = row->key ? row + 1 : row->inner) {
        /* Most rows differ in their first letter, and this runs for every key. */
        bool has_key = row->key && (row->key[0] == '*' ||
                                    (row->key[0] == key->text[0] && key_is(key->text, row->key)));
        if (has_key && (!row->type || text_equal(row->type, type)))
            return row;
    }
    return NULL;
}

static int visit_unlisted(struct walk *walk, const char *key, const struct folded_key *folded,
                          json_t *value)
{
    const struct visit visit = { key, value, &(struct row){ 0 } };
    if (is_location_key(folded))
        return read_location(walk, &visit);
    if (json_is_string(value) && !looks_like_url(value))
        return 0;
    return walk_each(walk, &visit, is_text_key(folded) ? visit_fields : visit_unknown);
}

static int visit_member(struct walk *walk, json_t *object, const char *type, void *member,
                        const struct row *table)
{
    const char *key = json_object_iter_key(member);
    json_t *value = json_object_iter_value(member);
    struct folded_key folded;
    key_fold(key, &folded);
    const struct row *row =
        find_row(table, &folded, type) ?: find_row(walk->anywhere, &folded, type);
    if (!row)
        return visit_unlisted(walk, key, &folded, value);
    const char *name = row->key[0] == '*' ? key : row->key;
    if (!text_equal(key, name)) {
        TRY(member_check_single(object, name, walk->err));
        /* A server that passes over this spelling also passes over a cap in it. */
        walk->is_cap_unsure |= !walk->takes_snake_case || !text_equal(key, snake_case(name).text);
    }
    if (row->read == OPAQUE || json_is_null(value))
        return 0;
    return row->read(walk, &(struct visit){ row->type && type[0] ? type : name, value, row });
}

int walk_object(struct walk *walk, json_t *object, const struct row *table)
{
    json_t *type;
    TRY(member_find(object, "type", &type, walk->err));
    const char *type_name = member_text(type) ?: "";
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        TRY(visit_member(walk, object, type_name, at, table));
    return 0;
}

int walk_add_model(struct walk *walk, const char *name)
{
    struct strlist *models = &walk->facts->models;
    if (!name || !fact_name_is_valid(name))
        return fail(walk->err, -EBADMSG,
                    "a model's name must be a string of at most %d printable characters",
                    FACT_NAME_MAX);
    if (strlist_has(models, name))
        return 0;
    if (models->count >= FACT_MODELS_MAX)
        return fail(walk->err, -EMSGSIZE, "it names more than %d models", FACT_MODELS_MAX);
    return strlist_add(models, name) < 0 ? fail_memory(walk->err) : 0;
}

int walk_add_first_model(struct walk *walk, const char *path_model)
{
    json_t *model;
    TRY(member_find(walk->body, "model", &model, walk->err));
    return walk_add_model(walk, path_model ?: model ? member_text(model) : "");
}

static int visit_model(struct walk *walk, const struct visit *visit)
{
    return walk_add_model(walk, member_text(visit->value));
}

int read_model(struct walk *walk, const struct visit *visit)
{
    return walk_each(walk, visit, visit_model);
}

/* A model's name, "default" for one of the provider's choice, or settings that replace the
 * request's own. */
static int visit_fallback(struct walk *walk, const struct visit *visit)
{
    if (json_is_object(visit->value))
        return visit_fields(walk, visit);
    const char *name = member_text(visit->value);
    return walk_add_model(walk, name && text_equal(name, "default") ? "claude-default" : name);
}

int read_fallbacks(struct walk *walk, const struct visit *visit)
{
    /* A fallback's cap does not bind the first model. */
    if (visit->row->inner && !json_is_number(json_object_get(walk->body, "max_tokens")))
        walk->is_cap_unsure = true;
    return walk_each(walk, visit, visit_fallback);
}

static bool is_count(const json_t *value, uint64_t most)
{
    double number = json_number_value(value);
    return json_is_number(value) && number >= 0 && number <= (double)most &&
           number == (double)(uint64_t)number;
}

int read_cap(struct walk *walk, const struct visit *visit)
{
    uint64_t cap = is_count(visit->value, CAP_MAX) ? (uint64_t)json_number_value(visit->value) : 0;
    walk->cap = MAX(walk->cap, cap);
    walk->is_cap_unsure |= cap == 0;
    return 0;
}

int read_choices(struct walk *walk, const struct visit *visit)
{
    if (!is_count(visit->value, CHOICES_MAX))
        return fail(walk->err, -EBADMSG, "its '%s' must be a whole number, up to %d",
                    visit->row->key, CHOICES_MAX);
    walk->choices = MAX(walk->choices, (uint64_t)json_number_value(visit->value));
    return 0;
}

int read_uncapped(struct walk *walk, const struct visit *visit)
{
    uint64_t cap = walk->cap;
    walk->cap = 0;
    int result = read_inner(walk, visit);
    walk->is_cap_unsure |= walk->cap > 0;
    walk->cap = MAX(walk->cap, cap);
    return result;
}
