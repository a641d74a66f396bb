/* Reads Dockerfiles, which decide an image's user and environment, and how its build steps run. */
#include "confined/scan/formats.h"
#include "confined/scan/variables.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <ctype.h>

#define BLANK " \t\r"

struct dockerfile {
    struct scan *scan;
    struct place at;  /* the last line that was read */
    const char *rest; /* the lines after it, or NULL */
    char escape;
    struct workload *workload;
    json_t *values;    /* of ARG and ENV */
    json_t *globals;   /* ARGs before the first FROM; a stage must declare them again */
    json_t *stages;    /* from a stage's name to its [user, line] */
    const char *stage; /* the current stage's name, or NULL before the first FROM */
};

static const char *next_line(struct dockerfile *file)
{
    const char *line = scan_split(file->scan, &file->rest, "\n");
    file->at.line++;
    size_t len = strlen(line);
    while (len > 0 && strchr(BLANK, line[len - 1]))
        len--;
    return scan_copy(file->scan, line, len);
}

/* Joins continued lines, and leaves comments out. Gives "" at the end of the file. */
static struct node next_instruction(struct dockerfile *file)
{
    AUTO_BUF struct buf text = { 0 };
    struct node instruction = { .kind = NODE_TEXT, .key = "", .source = file->at.file };
    for (bool continues = true; continues && file->rest && scan_spend(file->scan, 1);) {
        const char *line = next_line(file), *start = line + strspn(line, BLANK);
        if (start[0] == '#' || !start[0])
            continue;
        if (!instruction.line) {
            instruction.line = file->at.line;
            line = start;
        }
        size_t len = strlen(line);
        continues = line[len - 1] == file->escape;
        buf_add(&text, line, len - continues);
    }
    if (text.failed)
        scan_out_of_memory(file->scan);
    instruction.text = scan_copy(file->scan, buf_text(&text), text.len);
    return instruction;
}

/* The next word without its quotes, or NULL. A $ that starts no variable becomes $$. */
static const char *next_word(struct dockerfile *file, const char **rest)
{
    const char *at = *rest + strspn(*rest, BLANK);
    if (!*at || !scan_spend(file->scan, 1))
        return NULL;
    AUTO_BUF struct buf word = { 0 };
    for (char quote = 0; *at && (quote || !strchr(BLANK, *at)); at++) {
        bool escaped = *at == file->escape && at[1] && quote != '\'';
        at += escaped;
        if (*at == '$' && (escaped || quote == '\''))
            buf_add_text(&word, "$$");
        else if (!escaped && (quote ? *at == quote : *at == '"' || *at == '\''))
            quote = quote ? 0 : *at;
        else
            buf_add(&word, at, 1);
    }
    *rest = at;
    if (word.failed)
        scan_out_of_memory(file->scan);
    return scan_copy(file->scan, buf_text(&word), word.len);
}

static void store(struct dockerfile *file, json_t *map, const char *key, json_t *value)
{
    if (json_object_set_new_nocheck(map, key, value) < 0)
        scan_out_of_memory(file->scan);
}

/* Stage names ignore letter case. */
static const char *stage_key(struct scan *scan, const char *name)
{
    char *key = scan_alloc(scan, strlen(name) + 1, 1);
    for (size_t i = 0; key && name[i]; i++)
        key[i] = (char)tolower((unsigned char)name[i]);
    return key ? key : "";
}

static void set_user(struct dockerfile *file, const char *user, unsigned line)
{
    store(file, file->stages, file->stage, json_pack("[oi]", json_lossy(user), line));
}

static void on_from(struct dockerfile *file, const struct node *arguments)
{
    const char *rest = arguments->text, *image;
    while ((image = next_word(file, &rest)) && text_after(image, "--"))
        continue;
    const char *as = next_word(file, &rest), *name = next_word(file, &rest);
    if (!image || (as && (!word_among(as, "AS") || !name)) || next_word(file, &rest)) {
        scan_reject(file->scan, node_place(arguments),
                    "a Dockerfile's stage starts FROM IMAGE [AS NAME]");
        return;
    }
    json_t *parent = json_object_get(file->stages, stage_key(file->scan, image));
    if (!file->stage && json_object_update(file->globals, file->values) < 0)
        scan_out_of_memory(file->scan);
    if (!parent)
        json_object_clear(file->values);
    file->stage = stage_key(file->scan, name ? name : "");
    if (parent)
        store(file, file->stages, file->stage, json_incref(parent));
    else
        set_user(file, text_ends_with(image, "nonroot") ? "nonroot" : "", arguments->line);
    file->workload->at = node_place(arguments);
}

static void on_user(struct dockerfile *file, const struct node *arguments)
{
    const char *rest = arguments->text, *word = next_word(file, &rest);
    struct node user = node_with_text(arguments, word ? word : "");
    const struct node *expanded = expand_with(file->scan, &user, file->values);
    if (expanded && file->stage)
        set_user(file, expanded->text, arguments->line);
}

static void assign(struct dockerfile *file, const char *name, const struct node *value)
{
    const struct node *expanded = expand_with(file->scan, value, file->values);
    if (!expanded)
        return;
    store(file, file->values, name, json_lossy(expanded->text));
    /* Any variable that the value used is set in this same file, so a secret in the value counts as
     * written here. */
    struct node own = *expanded;
    own.written = NULL;
    workload_set_variable(file->workload, name, &own);
}

/* NAME=VALUE..., or ENV's older NAME VALUE. */
static void on_variables(struct dockerfile *file, const struct node *arguments)
{
    const char *rest = arguments->text;
    for (const char *text; (text = next_word(file, &rest));) {
        const char *name = scan_split(file->scan, &text, "=");
        if (!text && word_among(arguments->key, "ENV")) {
            text = next_word(file, &rest);
            rest = "";
        }
        struct node value = node_with_text(arguments, text);
        if (text)
            assign(file, name, &value);
        else if (json_object_get(file->globals, name))
            store(file, file->values, name, json_incref(json_object_get(file->globals, name)));
    }
}

/* The lines of a here-document are not instructions. */
static void skip_here_document(struct dockerfile *file, const struct node *arguments,
                               const char *end)
{
    bool strips_tabs = end[0] == '-';
    end += strips_tabs;
    while (file->rest && scan_spend(file->scan, 1)) {
        const char *line = next_line(file);
        if (text_equal(line + (strips_tabs ? strspn(line, "\t") : 0), end))
            return;
    }
    scan_reject(file->scan, node_place(arguments), "this here-document never ends");
}

static void on_step(struct dockerfile *file, const struct node *arguments)
{
    const char *rest = arguments->text;
    for (bool among_flags = true;;) {
        const char *written = rest + strspn(rest, BLANK "0123456789");
        const char *word = next_word(file, &rest);
        if (!word)
            return;
        among_flags &= text_after(word, "--") != NULL;
        if (among_flags && text_equal(word, "--security=insecure"))
            workload_flag(file->workload, RULE_PRIVILEGED, arguments, "while building");
        if (among_flags && text_equal(word, "--network=host"))
            workload_flag(file->workload, RULE_HOST_NETWORK, arguments, "while building");
        const char *end = text_after(written, "<<") ? strstr(word, "<<") : NULL;
        if (end && end[2] && !strchr(end + 2, '<'))
            skip_here_document(file, arguments, end + 2);
    }
}

static const struct {
    const char *names;
    void (*read)(struct dockerfile *file, const struct node *arguments);
} instructions[] = {
    { "FROM", on_from },
    { "USER", on_user },
    { "ARG ENV", on_variables },
    { "RUN COPY ADD ONBUILD", on_step },
    { "CMD ENTRYPOINT EXPOSE HEALTHCHECK LABEL MAINTAINER SHELL STOPSIGNAL VOLUME WORKDIR", NULL },
};

static void read_instruction(struct dockerfile *file, struct node instruction)
{
    const char *rest = instruction.text;
    instruction.key = scan_split(file->scan, &rest, BLANK);
    instruction.text = rest ? rest : "";
    for (size_t i = 0; i < COUNT(instructions); i++) {
        if (!word_among(instruction.key, instructions[i].names))
            continue;
        if (instructions[i].read)
            instructions[i].read(file, &instruction);
        return;
    }
    scan_reject(file->scan, node_place(&instruction),
                "this is no Dockerfile instruction; does the line above lack its %c?",
                file->escape);
}

/* Directives are the `# name=value` lines at the very top. */
static char escape_character(const char *text)
{
    for (char name[16], value[2];
         sscanf(text, "#%*[ \t]%15[A-Za-z]%*[ \t=]%1s", name, value) == 2 ||
         sscanf(text, "#%15[A-Za-z]%*[ \t=]%1s", name, value) == 2;) {
        if (word_among(name, "escape"))
            return value[0] == '`' ? '`' : '\\';
        if (!word_among(name, "syntax check") || !(text = strchr(text, '\n')))
            break;
        text++;
    }
    return '\\';
}

bool is_dockerfile(const char *text)
{
    for (text += strspn(text, BLANK "\n"); *text == '#'; text += strspn(text, BLANK "\n"))
        text += strcspn(text, "\n");
    bool starts_with_from =
        strncasecmp(text, "FROM ", 5) == 0 || strncasecmp(text, "FROM\t", 5) == 0;
    /* Python starts like that too: `from x import y`. */
    const char *import = starts_with_from ? strstr(text, " import ") : NULL;
    if (import && import < strchrnul(text, '\n'))
        return false;
    return starts_with_from || strncasecmp(text, "ARG ", 4) == 0;
}

void read_dockerfile(struct scan *scan, const char *path, const char *text)
{
    AUTO_JSON *values = json_object();
    AUTO_JSON *globals = json_object();
    AUTO_JSON *stages = json_object();
    struct dockerfile file = { scan,
                               { path, 0 },
                               text,
                               escape_character(text),
                               .values = values,
                               .globals = globals,
                               .stages = stages };
    file.workload =
        workload_new(scan, IN_DOCKERFILE, "image", &(struct node){ .source = path, .line = 1 });
    if (!file.workload)
        return;
    while (file.rest && !scan->err.code) {
        struct node instruction = next_instruction(&file);
        if (instruction.text[0])
            read_instruction(&file, instruction);
    }
    struct node user = { .kind = NODE_TEXT, .source = path };
    json_t *last = file.stage ? json_object_get(stages, file.stage) : NULL;
    if (json_unpack(last, "[si]", &user.text, &user.line) == 0)
        workload_run_as(file.workload, &user);
    else
        scan_reject(scan, node_place(&user), "has no FROM line, so it builds no image");
}
