#include "confined/scan/search.h"

#include "confined/scan/formats.h"
#include "lib/base/fd.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

int search_load(const char *path, struct buf *out)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return last_errno();
    /* A folder counts as a missing file, because .env is often a Python virtual environment. */
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? -ENOENT : -EMEDIUMTYPE;
    AUTO_CLOSE int fd = open(path, OPEN_FLAGS);
    return fd < 0 ? last_errno() : fd_read_all(fd, out);
}

/* The user may name a pipe. It is opened without waiting, in case it has no writer. */
static int load_named(const char *path, struct buf *out)
{
    if (text_equal(path, "-"))
        return fd_read_all(STDIN_FILENO, out);
    AUTO_CLOSE int fd = open(path, OPEN_FLAGS);
    return fd < 0 || fcntl(fd, F_SETFL, 0) < 0 ? last_errno() : fd_read_all(fd, out);
}

static int scan_file(struct scan *scan, const char *path, enum origin origin)
{
    AUTO_BUF struct buf bytes = { .limit = SCAN_FILE_LIMIT };
    int result = origin == NAMED_BY_USER ? load_named(path, &bytes) : search_load(path, &bytes);
    bool may_be_data = origin == FOUND_IN_FOLDER && text_ends_with(path, ".json") &&
                       !name_implies_workload(path_name(path));
    if (result == -EMSGSIZE && may_be_data) {
        say("%s: not scanned, as it is over %zu MiB", path, SCAN_FILE_LIMIT / MIB);
        return 0;
    }
    if (result == -EMSGSIZE)
        return fail(&scan->err, result, "%s: is over %zu MiB; split it up", path,
                    SCAN_FILE_LIMIT / MIB);
    if (result == -EMEDIUMTYPE)
        return fail(&scan->err, result, "%s: is not a regular file", path);
    if (result < 0)
        return fail(&scan->err, result, "%s: cannot be read: %m", path);
    return scan_bytes(scan, text_equal(path, "-") ? "stdin" : path, buf_text(&bytes), bytes.len,
                      origin);
}

/* A pattern matches a whole path, or its end from any folder on. */
static bool is_excluded(const char *path, const struct strlist *excluded)
{
    for (const char *tail = path; tail; tail = strchr(tail, '/') ? strchr(tail, '/') + 1 : NULL)
        for (size_t i = 0; i < excluded->count; i++)
            if (fnmatch(excluded->items[i], tail, 0) == 0)
                return true;
    return word_among(path_name(path), ".git node_modules");
}

static int search_folder(struct scan *scan, const char *folder, const struct strlist *excluded);

/* Links to folders are not followed, so a search cannot loop or leave its tree. */
static int search_entry(struct scan *scan, const char *path, const struct strlist *excluded)
{
    struct stat status;
    if (is_excluded(path, excluded))
        return 0;
    if (lstat(path, &status) < 0)
        return fail(&scan->err, -errno, "%s: cannot be read: %m", path);
    if (S_ISDIR(status.st_mode))
        return search_folder(scan, path, excluded);
    if (!name_is_candidate(path_name(path)) || scan_file(scan, path, FOUND_IN_FOLDER) == 0)
        return 0;
    return fail(&scan->err, scan->err.code,
                "%s\n`--exclude PATTERN` leaves a file out of the search.", scan->err.text);
}

static int search_folder(struct scan *scan, const char *folder, const struct strlist *excluded)
{
    AUTO_STRLIST struct strlist names = { 0 };
    int dir = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = dir < 0 ? last_errno() : folder_list(dir, &names);
    close_fd(&dir);
    if (result < 0)
        return fail(&scan->err, result, "%s: cannot be listed: %m; `--exclude` leaves it out",
                    folder);
    strlist_sort(&names);
    progress("searching %s", folder);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(text_equal(folder, ".") ? "" : folder, names.items[i]);
        TRY(path ? search_entry(scan, path, excluded) : fail_memory(&scan->err));
    }
    return 0;
}

int search_path(struct scan *scan, const char *path, const struct strlist *excluded)
{
    struct stat status;
    if (text_equal(path, "-") || stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
        return scan_file(scan, path, NAMED_BY_USER);
    int result = search_folder(scan, path, excluded);
    progress_end();
    return result;
}
