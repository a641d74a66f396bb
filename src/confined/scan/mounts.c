/* Reads each syntax that Docker, Podman and Compose have for a mount. */
#include "confined/scan/engine.h"
#include "lib/base/text.h"

#include <ctype.h>

/* A source that is not a path is a volume's name. A variable could be either, so counts as a
 * path. */
static bool is_host_path(const char *source)
{
    return (source[0] && strchr(".~$", source[0])) || strpbrk(source, "/\\");
}

/* If the type is missing or unknown, the form of the source decides. */
static bool is_bind(const char *type, const char *source)
{
    return word_among(type, "bind glob npipe") ||
           (!word_among(type, "volume tmpfs image") && is_host_path(source));
}

static const char *read_long_form(struct workload *workload, const struct node *mount,
                                  bool *writable)
{
    struct scan *scan = workload->scan;
    const struct node *source = node_expect(scan, node_any(mount, "source Source"), NODE_TEXT);
    const struct node *target = node_any(mount, "target Target Destination");
    const struct node *type = node_any(mount, "type Type");
    const struct node *read_only = node_any(mount, "read_only ReadOnly readonly");
    const struct node *read_write = node_at(mount, "RW");
    *writable = read_write ? node_true(scan, read_write)
                           : !read_only || read_only->unresolved || !node_true(scan, read_only);
    if (!source)
        return NULL;
    if (!is_bind(type ? type->text : "", source->text))
        return source->text;
    workload_bind(workload, source, target ? target->text : "", *writable);
    return NULL;
}

/* The next field, keeping the colon of a Windows drive. */
static const char *next_field(struct scan *scan, const char **rest)
{
    const char *text = *rest;
    bool has_drive = isalpha((unsigned char)text[0]) && text[1] == ':' &&
                     (text[2] == '\\' || (text[2] == '/' && strstr(text + 2, ":/")));
    *rest += has_drive ? 2 : 0;
    return scan_format(scan, "%.*s%s", has_drive ? 2 : 0, text, scan_split(scan, rest, ":"));
}

const char *engine_volume(struct workload *workload, const struct node *volume, bool *writable)
{
    struct scan *scan = workload->scan;
    if (volume->kind == NODE_MAP)
        return read_long_form(workload, volume, writable);
    *writable = true;
    if (!node_expect(scan, volume, NODE_TEXT))
        return NULL;
    const char *rest = volume->text;
    struct node source = node_with_text(volume, next_field(scan, &rest));
    if (!rest) {
        if (volume->unresolved && volume->text[0] == '$')
            workload_flag(workload, RULE_UNKNOWN_VALUE, volume, volume->text);
        return NULL;
    }
    const char *target = next_field(scan, &rest);
    while (rest)
        *writable &= !text_equal(scan_split(scan, &rest, ","), "ro");
    if (!is_host_path(source.text))
        return source.text;
    workload_bind(workload, &source, target, *writable);
    return NULL;
}

void engine_mount(struct workload *workload, const struct node *mount)
{
    struct scan *scan = workload->scan;
    bool writable = true;
    if (mount->kind == NODE_MAP) {
        read_long_form(workload, mount, &writable);
        return;
    }
    const char *source = "", *target = "", *type = "", *device = NULL;
    for (const char *rest = mount->text; rest;) {
        const char *value = scan_split(scan, &rest, ",");
        value += strspn(value, " \"");
        value = scan_split(scan, &value, "\"");
        const char *key = scan_split(scan, &value, "=");
        if (word_among(key, "readonly ro"))
            writable = value && !word_among(value, "true t 1");
        else if (value && word_among(key, "source src"))
            source = value;
        else if (value && word_among(key, "target destination dst"))
            target = value;
        else if (value && word_among(key, "type"))
            type = value;
        else if (value && word_among(key, "volume-opt") && text_after(value, "device=/"))
            device = value + strlen("device=");
    }

    struct node path = node_with_text(mount, device ? device : source);
    if (device || (source[0] && is_bind(type, source)))
        workload_bind(workload, &path, target, writable);
}
