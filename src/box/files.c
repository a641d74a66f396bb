/* `cordon files`, inside a box: how the server reaches the box's files, with the box's own rights
 * and its own view of links. A failure's exit code is its errno. */
#include "box/files.h"
#include "box/verbs.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/changeset/edit.h"
#include "lib/link/control.h"
#include "lib/wire/mirror_export.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#define DEPTH_MAX 200

static int failure_at(const char *path, int code, struct error *err)
{
    return fail(err, code, "%s: %m", path);
}

int files_print(const struct file_record *record, struct error *err)
{
    AUTO_BUF struct buf bytes = { 0 };
    int result =
        file_record_put(&bytes, record) ?: fd_write_all(STDOUT_FILENO, bytes.data, bytes.len);
    return result < 0 ? fail(err, result, "cannot write to standard output: %m") : 0;
}

static int print_entry(const char *path, struct error *err)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return failure_at(path, -errno, err);
    char target[PATH_MAX] = "";
    if (S_ISLNK(status.st_mode) && readlink(path, target, sizeof target - 1) < 0)
        target[0] = '\0';
    return files_print(&(struct file_record){ FILE_RECORD_ENTRY, path, target,
                                              (uint16_t)status.st_mode, status.st_size,
                                              status.st_mtime },
                       err);
}

static int make_parents(const char *path, struct error *err)
{
    char parent[PATH_MAX];
    if (text_copy(parent, sizeof parent, path) < 0)
        return failure_at(path, -ENAMETOOLONG, err);
    for (char *slash = parent; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(parent, 0777) < 0 && errno != EEXIST)
            return failure_at(parent, -errno, err);
        *slash = '/';
    }
    return 0;
}

static int list_folder(const char *path, uint64_t depth, struct error *err)
{
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRLIST struct strlist names = { 0 };
    int result = folder < 0 ? last_errno() : folder_list(folder, &names);
    if (result < 0)
        return failure_at(path, result, err);
    strlist_sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        if (!child)
            return fail_memory(err);
        /* A file that vanishes meanwhile, or cannot be read, does not fail the listing. */
        struct stat status;
        if (print_entry(child, err) == 0 && depth > 1 && lstat(child, &status) == 0 &&
            S_ISDIR(status.st_mode))
            list_folder(child, depth - 1, err);
    }
    return 0;
}

int files_copy(int from, int to, uint64_t most)
{
    static char chunk[64 * KIB];
    for (ssize_t got; most > 0; most -= (uint64_t)got) {
        got = TEMP_FAILURE_RETRY(read(from, chunk, MIN(sizeof chunk, most)));
        if (got <= 0)
            return got < 0 ? last_errno() : 0;
        TRY(fd_write_all(to, chunk, (size_t)got));
    }
    return 0;
}

/* Refuses a FIFO or a device, which could block the caller for ever. */
static int open_file(const char *path, int flags, struct error *err)
{
    AUTO_CLOSE int fd = open(path, flags | O_NONBLOCK | O_CLOEXEC, 0666);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return failure_at(path, -errno, err);
    if (!S_ISREG(status.st_mode))
        return fail(err, -EINVAL, "%s is not a plain file", path);
    return take_fd(&fd);
}

static int files_stat(const char *path, const char *unused, struct error *err)
{
    return print_entry(path, err);
}

static int files_list(const char *path, const char *depth, struct error *err)
{
    uint64_t levels = 1;
    if (depth && parse_number(depth, DEPTH_MAX, &levels) < 0)
        return fail(err, -EINVAL, "the depth is a number up to %d", DEPTH_MAX);
    return list_folder(path, levels, err);
}

static int files_read(const char *path, const char *unused, struct error *err)
{
    AUTO_CLOSE int fd = open_file(path, O_RDONLY, err);
    TRY(fd);
    int result = files_copy(fd, STDOUT_FILENO, UINT64_MAX);
    return result < 0 ? failure_at(path, result, err) : 0;
}

static int files_write(const char *path, const char *unused, struct error *err)
{
    TRY(make_parents(path, err));
    AUTO_CLOSE int fd = open_file(path, O_WRONLY | O_CREAT | O_TRUNC, err);
    TRY(fd);
    int result = files_copy(STDIN_FILENO, fd, UINT64_MAX);
    return result < 0 ? failure_at(path, result, err) : print_entry(path, err);
}

static int files_mkdir(const char *path, const char *unused, struct error *err)
{
    TRY(make_parents(path, err));
    if (mkdir(path, 0777) == 0)
        return print_entry(path, err);
    int code = last_errno();
    struct stat status;
    if (code == -EEXIST && (stat(path, &status) < 0 || !S_ISDIR(status.st_mode)))
        code = -ENOTDIR;
    return failure_at(path, code, err);
}

/* Expands "~", and drops empty and "." parts. ".." is kept, because it may follow a link. */
static int make_absolute(const char *path, struct buf *out, struct error *err)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    bool from_home = path[0] == '~' && (!path[1] || path[1] == '/');
    const char *start = from_home ? getenv("HOME") : path[0] == '/' ? "" : here;
    AUTO_FREE char *whole = start ? text_format("%s/%s", start, path + from_home) : NULL;
    if (!whole)
        return fail(err, -ENOENT, "cannot tell where %s starts", path);
    char *rest = NULL;
    for (char *part = strtok_r(whole, "/", &rest); part; part = strtok_r(NULL, "/", &rest))
        if (!text_equal(part, "."))
            buf_printf(out, "/%s", part);
    return buf_add_text(out, out->len ? "" : "/") < 0 ? fail_memory(err) : 0;
}

static int files_move(const char *path, const char *destination, struct error *err)
{
    AUTO_BUF struct buf to = { 0 };
    struct stat status;
    if (lstat(path, &status) < 0)
        return failure_at(path, -errno, err);
    TRY(make_absolute(destination ?: "", &to, err));
    TRY(make_parents(to.data, err));
    return rename(path, to.data) < 0 ? failure_at(to.data, -errno, err) : print_entry(to.data, err);
}

static int files_remove(const char *path, const char *unused, struct error *err)
{
    AUTO_FREE char *parent = path_parent(path);
    if (!parent)
        return fail_memory(err);
    if (!path_name(path)[0] || text_equal(path_name(path), ".."))
        return fail(err, -EINVAL, "%s cannot be removed by that name", path);
    AUTO_CLOSE int folder = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = folder < 0 ? last_errno() : tree_remove(folder, path_name(path));
    return result < 0 && result != -ENOENT ? failure_at(path, result, err) : 0;
}

#define EDITS_NAME ".cordon-edits"

/* No signal is heeded, so the edits are made in full or not at all whenever the host's command
 * ends. The lock keeps a later list behind this one. */
static int begin_edits(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    AUTO_CLOSE int runtime = open(BOX_RUNTIME, O_PATH | O_CLOEXEC);
    return file_lock(runtime, EDITS_NAME);
}

/* Takes the list from a file that the host lends. */
static int files_edit_from(const char *path, const char *lent, struct error *err)
{
    AUTO_CLOSE int lock = begin_edits();
    AUTO_CLOSE int root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int list = lent ? open(lent, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    umask(0);
    return lock < 0 || root < 0 || list < 0 ? -EDITS_LIST_UNSEEN
                                            : -(int)editor_run(root, list, false);
}

/* Takes the list from standard input, and stores all of it first. */
static int files_edit(const char *path, const char *finishes, struct error *err)
{
    AUTO_CLOSE int lock = begin_edits();
    if (lock < 0)
        return failure_at(BOX_RUNTIME, lock, err);
    AUTO_CLOSE int root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int list =
        root < 0 ? last_errno() : create_beneath(root, EDITS_NAME, O_RDWR | O_EXCL, 0600);
    unlinkat(root, EDITS_NAME, 0);
    int result = list < 0 ? list : files_copy(STDIN_FILENO, list, UINT64_MAX);
    umask(0);
    if (result == 0)
        return -(int)editor_run(root, list, finishes);
    failure_at(path, result, err);
    return finishes ? -EDITS_PARTLY_MADE : -EDITS_NOT_MADE;
}

/* Succeeds if PATH itself is a folder. */
static int files_folder(const char *path, const char *unused, struct error *err)
{
    struct stat status;
    int result = lstat(path, &status) < 0  ? last_errno()
                 : S_ISLNK(status.st_mode) ? -ELOOP
                 : S_ISDIR(status.st_mode) ? 0
                                           : -ENOTDIR;
    return result < 0 ? failure_at(path, result, err) : 0;
}

static int files_export(const char *path, const char *unused, struct error *err)
{
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int folder = parent ? open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0)
        return failure_at(parent ?: path, -errno, err);
    return mirror_export(&(struct export){ folder, path_name(path) }, STDOUT_FILENO, err);
}

static const struct operation {
    const char *name;
    int (*run)(const char *path, const char *argument, struct error *err);
} operations[] = {
    { "stat", files_stat },     { "list", files_list },     { "read", files_read },
    { "write", files_write },   { "mkdir", files_mkdir },   { "move", files_move },
    { "remove", files_remove }, { "watch", files_watch },   { "edit", files_edit },
    { "folder", files_folder }, { "export", files_export }, { "edit-from", files_edit_from },
};

static int operate(char **argv, struct error *err)
{
    for (size_t i = 0; argv[1] && argv[2] && i < COUNT(operations); i++) {
        if (!text_equal(operations[i].name, argv[1]))
            continue;
        AUTO_BUF struct buf path = { 0 };
        TRY(make_absolute(argv[2], &path, err));
        return operations[i].run(path.data, argv[3], err);
    }
    return fail(
        err, -EINVAL,
        "usage: cordon files stat|read|write|mkdir|remove|folder|export PATH | "
        "list PATH [DEPTH] | move PATH TO | watch PATH [recursive] | edit FOLDER [finish] | "
        "edit-from FOLDER LIST");
}

int verb_files(char **argv)
{
    struct error err = { 0 };
    open_without_openat2 = open_stepwise;
    int result = operate(argv, &err);
    if (result < 0 && err.text[0])
        fprintf(stderr, "%s\n", err.text);
    return -result;
}

int verb_idle(char **argv)
{
    for (;;)
        pause();
}
