/* cordon-yaml: parses the YAML on its standard input, which anyone may have written. It prints the
 * tree as bytes and exits 0, or prints what is wrong and exits 1. Its argument names the file. */
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/confine/filter.h"
#include "lib/policy/node.h"

#include <sys/prctl.h>

static int parse(const char *source, struct buf *answer, struct error *err)
{
    /* If this fails, only a file in UTF-16 is refused, with a message that says so. */
    text_decode_preload();
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail(err, -errno, "cannot confine cordon-yaml: %m");
    TRY(filter_load(&filter_yaml, err));
    AUTO_BUF struct buf text = { .limit = DOCUMENT_MAX };
    AUTO_NODE struct node root = { 0 };
    if (fd_read_all(STDIN_FILENO, &text) < 0)
        return fail(err, -EIO, "cordon-yaml cannot read %s", source);
    TRY(node_from_yaml(buf_text(&text), text.len, source, &root, err));
    buf_put_node(answer, &root);
    return answer->failed ? fail_memory(err) : 0;
}

int main(int argc, char **argv)
{
    struct buf answer = { 0 };
    struct error err;
    /* Uses _exit, because exit's handlers may make calls that the filter forbids. */
    if (parse(argc > 1 ? argv[1] : "the input", &answer, &err) == 0)
        _exit(fd_write_all(STDOUT_FILENO, answer.data, answer.len) < 0);
    fd_write_all(STDOUT_FILENO, err.text, strlen(err.text));
    _exit(1);
}
