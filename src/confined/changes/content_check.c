/* Parses the few kinds of file whose content, and not only whose path, can be a hazard. The
 * questions come from host/diff/hazards.c. */
#include "confined/changes/walk.h"
#include "lib/base/fd.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <linux/openat2.h>
#include <sys/syscall.h>

static bool adds_or_changes(const json_t *before, const json_t *after, const char *key)
{
    const json_t *value = json_object_get(after, key);
    return value && !json_equal(value, json_object_get(before, key));
}

static enum content_answer check_package(const struct buf *before, const struct buf *after)
{
    static const char *const scripts[] = {
        "preinstall",         "install",         "postinstall",       "prepublish",
        "preprepare",         "prepare",         "postprepare",       "dependencies",
        "pnpm:devPreinstall", "prepack",         "postpack",          "preuninstall",
        "uninstall",          "postuninstall",   "pre-install-cmd",   "post-install-cmd",
        "pre-update-cmd",     "post-update-cmd", "pre-autoload-dump", "post-autoload-dump",
    };
    static const char *const hooks[] = { "husky", "simple-git-hooks", "lint-staged", "pre-commit" };
    AUTO_JSON *old = json_loadb(buf_text(before), before->len, 0, NULL);
    AUTO_JSON *new = json_loadb(buf_text(after), after->len, JSON_REJECT_DUPLICATES, NULL);
    if (!new)
        return CONTENT_UNCLEAR_JSON;
    const json_t *old_scripts = json_object_get(old, "scripts");
    for (size_t i = 0; i < COUNT(scripts); i++)
        if (adds_or_changes(old_scripts, json_object_get(new, "scripts"), scripts[i]))
            return CONTENT_INSTALL_SCRIPT;
    for (size_t i = 0; i < COUNT(hooks); i++)
        if (adds_or_changes(old, new, hooks[i]))
            return CONTENT_GIT_HOOK;
    return CONTENT_HARMLESS;
}

/* A target can also leave the tree through a link that the user already has. Landlock allows this
 * look-up, because O_PATH reads nothing. */
static enum content_answer resolve_in_tree(int root, const char *path, const char *target)
{
    AUTO_FREE char *folder = path_parent(path);
    /* The link's own folders may not exist yet, so each leading ".." is applied to them as text. */
    for (const char *rest; folder && (rest = text_after(target, "../") ?: text_after(target, "./"));
         target = rest + strspn(rest, "/"))
        if (target[1] == '.')
            *(strrchr(folder, '/') ?: folder) = '\0';
    AUTO_FREE char *whole = folder ? path_join(folder, target) : NULL;
    if (!whole)
        return CONTENT_UNKNOWN;
    struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_BENEATH };
    AUTO_CLOSE int fd = (int)syscall(SYS_openat2, root, whole, &how, sizeof how);
    if (fd >= 0 || errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
        return CONTENT_HARMLESS;
    return errno == EXDEV ? CONTENT_LEAVES_TREE : CONTENT_UNKNOWN;
}

static enum content_answer check_link(int root, const char *path, const char *target)
{
    size_t depth = 0;
    for (const char *at = path; *at; at++)
        depth += *at == '/';
    if (target[0] == '/')
        return CONTENT_LEAVES_TREE;
    bool has_descended = false;
    for (const char *name = target; *name; name += strspn(name, "/")) {
        size_t len = strcspn(name, "/");
        bool is_dots = len <= 2 && strspn(name, ".") >= len;
        if (name_is_git(name, len))
            return CONTENT_ENTERS_GIT;
        /* A name may itself be a link, so a ".." after it could lead anywhere. */
        if (is_dots && len == 2 && (has_descended || depth-- == 0))
            return CONTENT_LEAVES_TREE;
        has_descended |= !is_dots;
        name += len;
    }
    return resolve_in_tree(root, path, target);
}

enum content_answer content_check(int root, enum content_kind kind, const struct buf *first,
                                  const struct buf *second)
{
    const char *text = buf_text(second);
    if (kind == CONTENT_LINK)
        return check_link(root, buf_text(first), text);
    if (kind == CONTENT_PACKAGE)
        return check_package(first, second);
    bool is_head = text_after(text, "ref:") || strspn(text, "0123456789abcdefABCDEF") >= 40;
    return is_head ? CONTENT_GIT_HEAD : CONTENT_HARMLESS;
}

static int read_input(struct buf *input, size_t len)
{
    char *room = buf_reserve(input, len);
    TRY(room ? fd_read_exactly(STDIN_FILENO, room, len) : -ENOMEM);
    buf_commit(input, len);
    return 0;
}

int content_check_serve(void)
{
    for (struct content_question question;;) {
        AUTO_BUF struct buf first = { 0 }, second = { 0 };
        TRY(fd_read_exactly(STDIN_FILENO, &question, sizeof question));
        TRY(read_input(&first, question.lengths[0]) ?: read_input(&second, question.lengths[1]));
        uint8_t answer = content_check(CHANGES_FD_WORKSPACE, question.kind, &first, &second);
        TRY(fd_write_all(STDOUT_FILENO, &answer, 1));
    }
}
