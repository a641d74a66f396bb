#include "confined/scan/source.h"

#include "lib/base/path.h"
#include "lib/base/text.h"

#include <iconv.h>

/* So that files which include one another many times over run out of steps. */
#define STEPS_FOR_A_LOAD 2000

/* PowerShell writes UTF-16 when output is redirected. */
static const char *from_utf16(struct scan *scan, const char *file, const char *bytes, size_t *len)
{
    size_t left = *len, room = 2 * left;
    char *text = scan_alloc(scan, room + 1, 1), *out = text, *in = (char *)bytes;
    if (!text)
        return "";
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool opened = (intptr_t)converter != -1;
    if (!opened || iconv(converter, &in, &left, &out, &room) == (size_t)-1)
        scan_reject(scan, ((struct place){ file, 0 }), "is not valid UTF-16; save it as UTF-8");
    if (opened)
        iconv_close(converter);
    *len = out - text;
    return text;
}

const char *source_text(struct scan *scan, const char *file, const char *bytes, size_t len)
{
    if (len >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
        bytes = from_utf16(scan, file, bytes, &len);
    char *text = scan_alloc(scan, len + 1, 1);
    if (!text)
        return NULL;
    memcpy(text, bytes, len);
    if (strlen(text) != len) {
        scan_reject(scan, ((struct place){ file, 0 }), "is not text; save it as UTF-8");
        return NULL;
    }
    if (!strchr(text, '\n'))
        for (char *end = text; (end = strchr(end, '\r'));)
            *end = '\n';
    return text_after(text, "\xef\xbb\xbf") ? text + 3 : text;
}

/* libyaml would give no line for this fault. */
static void check_encoding(struct scan *scan, const char *file, const char *text)
{
    struct place at = { file, 1 };
    uint32_t point;
    for (size_t left = strlen(text), width; left > 0; left -= width, text += width) {
        width = utf8_decode(text, left, &point);
        if (width == 0 || (point < ' ' && !strchr("\t\r\n", (int)point))) {
            scan_reject(scan, at, "holds a control character or is not UTF-8; save it as UTF-8");
            return;
        }
        at.line += point == '\n';
    }
}

const struct node *source_documents(struct scan *scan, const char *file, const char *text)
{
    if (!text || scan->err.code)
        return NULL;
    char first = text[strspn(text, " \t\r\n")];
    if (first == '{' || first == '[' || first == '/') {
        const struct node *documents = parse_json(scan, file, text);
        if (scan->err.code != -EINVAL || text_ends_with(file, ".json"))
            return documents;
        /* YAML's flow style starts in the same way. */
        scan->err.code = 0;
    }
    check_encoding(scan, file, text);
    return parse_yaml(scan, file, text);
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
        scan_fail(scan, result, named->at, "cannot read %s, which this line names: %m",
                  named->written ? named->written : path);
    else if (result < 0 && result != -ENOENT)
        scan_fail(scan, result, (struct place){ path, 0 }, "cannot be read: %m");
    if (result < 0 || !scan_spend(scan, bytes.len / 4))
        return NULL;
    return source_text(scan, path, buf_text(&bytes), bytes.len);
}
