#include "host/snapshot/hiding.h"

#include "lib/base/path.h"
#include "lib/base/text.h"

#include <limits.h>
#include <sys/stat.h>

void hiding_free(struct hiding *hiding)
{
    patterns_free(&hiding->hide);
    patterns_free(&hiding->show);
    buf_free(&hiding->signature);
}

static int add_patterns(struct patterns *patterns, const struct strlist *lines,
                        struct buf *signature)
{
    for (size_t i = 0; lines && i < lines->count; i++) {
        TRY(patterns_parse(patterns, lines->items[i]));
        buf_printf(signature, "%s\n", lines->items[i]);
    }
    return buf_add_text(signature, "\n");
}

int hiding_init(struct hiding *hiding, const struct strlist *hide, const struct strlist *show,
                bool with_table)
{
    hiding->with_table = with_table;
    buf_add_text(&hiding->signature, CORDON_VERSION "\n");
    for (const struct credential *row = credentials; with_table && row->path; row++)
        buf_printf(&hiding->signature, "%s %d %d\n", row->path, row->test, row->in_packages);
    TRY(add_patterns(&hiding->hide, hide, &hiding->signature));
    return add_patterns(&hiding->show, show, &hiding->signature);
}

/* A "!" pattern in files.hide shows a file as files.show does, except in a hidden folder. */
static void apply_patterns(const struct hiding *hiding, struct hiding_scope *scope,
                           const char *path, bool is_folder)
{
    enum pattern_verdict hide = patterns_test(&hiding->hide, path, is_folder);
    enum pattern_verdict show = patterns_test(&hiding->show, path, is_folder);
    scope->hidden = (scope->hidden || hide == PATTERN_MATCHED) && show != PATTERN_MATCHED;
    if (show != PATTERN_NO_MATCH)
        scope->shown = show == PATTERN_MATCHED;
    else if (!is_folder && hide == PATTERN_NEGATED)
        scope->shown = true;
}

enum folder_verdict hiding_enter(const struct hiding *hiding, struct hiding_scope *scope,
                                 const char *path)
{
    /* Showing a folder that files.hide covers does not show the credentials in it. */
    bool was_hidden = scope->hidden || patterns_test(&hiding->hide, path, true) == PATTERN_MATCHED;
    apply_patterns(hiding, scope, path, true);
    scope->shown &= !was_hidden;
    scope->packaging = packaging_in(path, scope->packaging);
    scope->in_git |= text_ends_with(path, ".git");
    scope->is_secret_folder |=
        hiding->with_table && credential_named(path, true, scope->packaging == IN_PACKAGE);
    bool has_shown = hiding->show.count > 0 && patterns_reach_into(&hiding->show, path);
    if ((hiding->show.count == 0 && patterns_cover(&hiding->hide, path)) ||
        (scope->hidden && !has_shown))
        return FOLDER_HIDDEN;
    return scope->is_secret_folder && !scope->shown && hiding->show.count == 0 ? FOLDER_SECRET
                                                                               : FOLDER_ENTERED;
}

bool hiding_reach(const struct hiding *hiding, const char *folder, struct hiding_scope *scope)
{
    char path[PATH_MAX];
    bool is_hidden = text_copy(path, sizeof path, folder) < 0;
    *scope = (struct hiding_scope){ 0 };
    for (char *end = path; end[0];) {
        end = strchrnul(end + 1, '/');
        char after = end[0];
        end[0] = '\0';
        is_hidden |= hiding_enter(hiding, scope, path) == FOLDER_HIDDEN;
        end[0] = after;
    }
    return is_hidden;
}

bool hiding_test(const struct hiding *hiding, const struct hiding_scope *scope, const char *path,
                 const struct credential **row)
{
    struct hiding_scope own = *scope;
    apply_patterns(hiding, &own, path, false);
    const char *name = path_name(path);
    *row = NULL;
    if (own.hidden || own.shown || !hiding->with_table)
        return own.hidden;
    if (own.in_git && (text_equal(name, "config") || text_equal(name, "config.worktree")))
        *row = &credential_git_config;
    else if (own.is_secret_folder && !credential_is_public(path))
        *row = &credential_in_folder;
    else
        *row = credential_named(path, false, own.packaging == IN_PACKAGE);
    return false;
}

bool hiding_test_path(const struct hiding *hiding, const char *path, const struct credential **row)
{
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *folder = strndup(path, slash ? (size_t)(slash - path) : 0);
    struct hiding_scope scope;
    return !folder || hiding_reach(hiding, folder, &scope) ||
           hiding_test(hiding, &scope, path, row);
}

enum secrecy hiding_classify(const struct credential *row, int dir, const char *path,
                             struct buf *shown)
{
    if (row->test == IS_SECRET || row->test == IS_SECRET_FOLDER)
        return SECRECY_WHOLE;
    AUTO_CLOSE int fd = open_beneath(dir, path, O_RDONLY | O_NONBLOCK);
    if (fd == -ENOENT || fd == -ELOOP || fd == -ENXIO || fd == -ENOTDIR)
        return SECRECY_NONE;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return row->test == IF_IS_KEY && fd == -EACCES ? SECRECY_NONE : SECRECY_WHOLE;
    size_t size = (size_t)status.st_size;
    if (!S_ISREG(status.st_mode) || (row->test == IF_IS_KEY && size >= CREDENTIAL_READ_MAX))
        return SECRECY_NONE;
    size = size < CREDENTIAL_READ_MAX ? size : CREDENTIAL_READ_MAX;
    AUTO_BUF struct buf content = { 0 };
    char *room = buf_reserve(&content, size);
    ssize_t got = room ? pread(fd, room, size, 0) : -1;
    if (got < 0)
        return SECRECY_WHOLE;
    buf_commit(&content, (size_t)got);
    return credential_classify(row, &content, shown);
}

bool hiding_finds_secret(int dir, const char *path)
{
    static const struct hiding table = { .with_table = true };
    AUTO_BUF struct buf unused = { 0 };
    const struct credential *row;
    if (hiding_test_path(&table, path, &row))
        return true;
    return row && hiding_classify(row, dir, path, &unused) != SECRECY_NONE;
}
