#include "services/fleet/tasks.h"

#include "host/state/box.h"
#include "lib/base/text.h"

#define EXAMPLE "{\"name\": \"lint\", \"command\": [\"make\", \"lint\"]}"

static int check_keys(json_t *task, struct error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach(task, key, value) {
        if (text_equal(key, "may_rerun") && !json_is_boolean(value))
            return fail(err, -EINVAL, "\"may_rerun\" is true or false");
        if (!text_equal(key, "name") && !text_equal(key, "command") &&
            !text_equal(key, "may_rerun"))
            return fail(err, -EINVAL,
                        "unknown key \"%s\"; a task has \"name\", \"command\" and \"may_rerun\"",
                        key);
    }
    return 0;
}

static int check_task(json_t *task, struct error *err)
{
    if (!json_is_object(task))
        return fail(err, -EINVAL, "each line is one object, such as " EXAMPLE);
    TRY(check_keys(task, err));
    if (!json_text_at(task, "name"))
        return fail(err, -EINVAL, "a task needs a \"name\" in quotes, as in " EXAMPLE);
    TRY(box_check_name(json_text_at(task, "name"), err));
    AUTO_STRLIST struct strlist arguments = { 0 };
    if (json_to_strlist(json_object_get(task, "command"), &arguments) < 0 || arguments.count == 0 ||
        !arguments.items[0][0])
        return fail(err, -EINVAL, "a task needs a \"command\", a list of strings, as in " EXAMPLE);
    return 0;
}

/* Adds the line's task to BY_NAME, an object, which keeps the file's order. */
static int take_line(json_t *by_name, const char *line, size_t len, json_int_t number,
                     struct error *err)
{
    json_error_t fault;
    AUTO_JSON *task = json_loadb(line, len, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
    if (!task)
        return fail(err, -EINVAL, "%s; each line is one object in UTF-8, such as " EXAMPLE,
                    fault.text);
    TRY(check_task(task, err));
    const char *name = json_text_at(task, "name");
    const json_t *earlier = json_object_get(by_name, name);
    if (earlier)
        return fail(err, -EINVAL, "line %lld has the name %s too; give each task its own",
                    json_int_at(earlier, "line"), name);
    if (json_object_size(by_name) == TASKS_MAX)
        return fail(err, -E2BIG, "a batch has at most %d tasks; split the file", TASKS_MAX);
    if (json_object_set_new(task, "line", json_integer(number)) < 0 ||
        json_object_set(by_name, name, task) < 0)
        return fail_memory(err);
    return 0;
}

static bool is_blank(const char *line, size_t len)
{
    while (len > 0 && (line[len - 1] == ' ' || line[len - 1] == '\t' || line[len - 1] == '\r'))
        len--;
    return len == 0;
}

int tasks_parse(const char *bytes, size_t len, const char *source, json_t **tasks,
                struct error *err)
{
    AUTO_JSON *by_name = json_object(), *once = json_array(), *again = json_array();
    size_t at = 0;
    for (json_int_t number = 1; at < len; number++) {
        const char *line = bytes + at, *end = memchr(line, '\n', len - at);
        size_t length = end ? (size_t)(end - line) : len - at;
        if (!is_blank(line, length) && take_line(by_name, line, length, number, err) < 0)
            return fail_within(err, "%s:%lld", source, number);
        at += length + 1;
    }
    if (json_object_size(by_name) == 0)
        return fail(err, -EINVAL, "%s has no task; write one a line, such as " EXAMPLE, source);
    const char *name;
    json_t *task;
    json_object_foreach(by_name, name, task)
        if (json_array_append(task_may_rerun(task) ? again : once, task) < 0)
            return fail_memory(err);
    if (json_array_extend(once, again) < 0)
        return fail_memory(err);
    *tasks = take_ptr(&once);
    return 0;
}
