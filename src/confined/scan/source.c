#include "confined/scan/source.h"

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/node_yaml.h"

/* Each load costs steps, so files that include one another many times reach the scan's limit. */
#define STEPS_FOR_A_LOAD 2000

const char *source_text(struct scan *scan, const char *file, const char *bytes, size_t len)
{
    AUTO_BUF struct buf text = { .limit = len + 1 };
    int result = buf_add(&text, bytes, len) ?: text_decode(&text);
    if (result == -ENOMEM)
        scan_out_of_memory(scan);
    else if (result < 0 || strlen(buf_text(&text)) != text.len)
        scan_reject(scan, ((struct place){ file, 0 }), "is not %s; save it as UTF-8",
                    result < 0 ? "valid UTF-16" : "text");
    /* Classic Mac OS ended lines with a carriage return alone. */
    if (text.len && !strchr(text.data, '\n'))
        for (char *end = text.data; (end = strchr(end, '\r'));)
            *end = '\n';
    const char *kept = scan_copy(scan, buf_text(&text), text.len);
    return scan->err.code ? NULL : kept;
}

/* Names the likely cause of a YAML syntax error, where libyaml's own message would not. */
static const char *syntax_hint(const char *text)
{
    if (strstr(text, "{{"))
        return "; if it is a template, scan what it renders: helm template CHART | cordon scan -";
    if (text_after(text, "```"))
        return "; remove the ``` lines";
    if (strstr(text, "\n\t"))
        return "; indent with spaces, not tabs";
    return strstr(text, "\xc2\xa0") ? "; replace the no-break spaces with plain ones" : "";
}

static void parse(struct scan *scan, const char *file, const char *text, struct node *documents)
{
    char first = text[strspn(text, " \t\r\n")];
    if (first == '{' || first == '[' || first == '/') {
        parse_json(scan, file, text, documents);
        if (scan->err.code != -EINVAL || text_ends_with(file, ".json"))
            return;
        /* YAML's flow style starts with the same characters. */
        scan->err.code = 0;
        node_free(documents);
    }
    const struct yaml_options options = { NODE_DEPTH_LIMIT, NODE_LIMIT, 2 * SCAN_FILE_LIMIT,
                                          .is_foreign = true, .hint = syntax_hint(text) };
    int work = yaml_read(&options, text, strlen(text), file, documents, &scan->err);
    if (work > 0)
        scan_spend(scan, work);
}

const struct node *source_documents(struct scan *scan, const char *file, const char *text)
{
    struct node *documents = text ? scan_alloc(scan, 1, sizeof *documents) : NULL;
    if (!documents)
        return NULL;
    AUTO_NODE struct node parsed = { 0 };
    parse(scan, file, text, &parsed);
    if (!scan->err.code)
        *documents = node_import(scan, &parsed);
    return scan->err.code ? NULL : documents;
}

const char *source_beside(struct scan *scan, const char *file, const char *name)
{
    while (text_after(name, "./"))
        name += 2;
    int folder_len = name[0] == '/' ? 0 : (int)(path_name(file) - file);
    return scan_format(scan, "%.*s%s", folder_len, file, name);
}

const char *source_load(struct scan *scan, const char *path, const struct node *named)
{
    if (!scan_spend(scan, STEPS_FOR_A_LOAD))
        return NULL;
    AUTO_BUF struct buf bytes = { .limit = SCAN_FILE_LIMIT };
    int result = scan->load ? scan->load(path, &bytes) : -ENOENT;
    if (result < 0 && named)
        scan_fail(scan, result, node_place(named), "cannot read %s, which this line names: %m",
                  named->written ? named->written : path);
    else if (result < 0 && result != -ENOENT)
        scan_fail(scan, result, (struct place){ path, 0 }, "cannot be read: %m");
    if (result < 0 || !scan_spend(scan, bytes.len / 4))
        return NULL;
    return source_text(scan, path, buf_text(&bytes), bytes.len);
}
