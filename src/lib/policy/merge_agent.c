/* Reads the keys under `agent`, which only profiles have. */
#include "lib/policy/merge_internal.h"

static int read_program(struct merge *merge, const struct node *entry, void *field)
{
    return read_pair(merge, entry, as_name, field);
}

static int as_home_path(struct merge *merge, const char *text, struct buf *out)
{
    TRY(buf_printf(out, "/%s/", text));
    if (text[0] == '~' || strstr(out->data, "//") || strstr(out->data, "/./") ||
        strstr(out->data, "/../"))
        return fail(merge->err, -EINVAL,
                    "'%.200s' must be a plain path from the home folder, as in .agent/config.json",
                    text);
    return 0;
}

static int read_home_file(struct merge *merge, const struct node *entry, void *field)
{
    static const struct key keys[] = {
        { "copy", offsetof(struct home_file, copy), read_flag },
        { "keep", offsetof(struct home_file, keep), .each = as_written },
        { "text", offsetof(struct home_file, text), .text = as_written },
        { 0 },
    };
    struct agent_setup *agent = field;
    TRY(check_key(merge, entry, as_home_path));
    struct home_file *file = NULL;
    for (size_t i = 0; i < agent->home_count; i++)
        if (text_equal(agent->home[i].path, entry->key))
            file = &agent->home[i];
    if (!file) {
        file = ARRAY_APPEND(agent->home, agent->home_count);
        if (!file || !(file->path = strdup(entry->key)))
            return fail_memory(merge->err);
    }
    TRY(merge_keys(merge, entry, keys, file));
    if (file->keep.count > 0 && !text_ends_with(file->path, ".json") &&
        !text_ends_with(file->path, ".toml"))
        return fail_at(entry, merge->err, "keep reads only .json and .toml files; use copy: true");
    return merge_set_origin(merge, entry, "");
}

static const struct key resume_keys[] = {
    { "command", offsetof(struct policy, agent.resume), read_command },
    { "message", offsetof(struct policy, agent.resume_message), read_command },
    { "headless", offsetof(struct policy, agent.resume_headless), read_command },
    { 0 },
};

const struct key agent_keys[] = {
    { "resume", .keys = resume_keys },
    { "programs", offsetof(struct policy, agent.programs), .entries = read_program },
    { "home", offsetof(struct policy, agent), .entries = read_home_file },
    { 0 },
};
