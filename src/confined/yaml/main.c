/* cordon-yaml: parses the YAML on its standard input, which anyone may have written. It prints the
 * tree as bytes and exits 0, or prints what is wrong and exits 1. Its argument names the file. With
 * --json after that, the input is JSON, which may have comments. */
#include "lib/base/fd.h"
#include "lib/base/json.h"
#include "lib/base/json_comments.h"
#include "lib/base/text.h"
#include "lib/confine/filter.h"
#include "lib/policy/node.h"

#include <sys/prctl.h>

static int parse_json(struct buf *text, const char *source, struct node *root, struct error *err)
{
    if (text_decode(text) < 0 || text->len == 0)
        return fail(err, -EINVAL, "%s holds no text", source);
    json_blank_comments(text->data);
    json_error_t problem;
    AUTO_JSON *json = json_loadb(text->data, text->len, 0, &problem);
    if (!json)
        return fail(err, -EINVAL, "%s:%d: not valid JSON", source, problem.line);
    return node_from_json(json, source, root, err);
}

static int parse(const char *source, bool is_json, struct buf *answer, struct error *err)
{
    /* If this fails, only a file in UTF-16 is refused, with a message that says so. */
    text_decode_preload();
    /* Jansson would otherwise open /dev/urandom later. */
    if (is_json)
        json_object_seed(0);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail(err, -errno, "cannot confine cordon-yaml: %m");
    TRY(filter_load(&filter_yaml, err));
    AUTO_BUF struct buf text = { .limit = DOCUMENT_MAX };
    AUTO_NODE struct node root = { 0 };
    if (fd_read_all(STDIN_FILENO, &text) < 0)
        return fail(err, -EIO, "cordon-yaml cannot read %s", source);
    TRY(is_json ? parse_json(&text, source, &root, err)
                : node_from_yaml(buf_text(&text), text.len, source, &root, err));
    buf_put_node(answer, &root);
    return answer->failed ? fail_memory(err) : 0;
}

int main(int argc, char **argv)
{
    struct buf answer = { 0 };
    struct error err;
    /* Uses _exit, because exit's handlers may make calls that the filter forbids. */
    bool is_json = argc > 2 && text_equal(argv[2], "--json");
    if (parse(argc > 1 ? argv[1] : "the input", is_json, &answer, &err) == 0)
        _exit(fd_write_all(STDOUT_FILENO, answer.data, answer.len) < 0);
    fd_write_all(STDOUT_FILENO, err.text, strlen(err.text));
    _exit(1);
}
