#include "lib/wire/mirror_export.h"

#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/text.h"
#include "lib/wire/mirror_output.h"

#include <limits.h>
#include <sys/xattr.h>

#define NO_FOLDERS     \
    {                  \
        {              \
            -1, -1, -1 \
        }              \
    }

struct exporter {
    const struct export *what;
    struct mirror_output out;
    char name[NAME_MAX + 1]; /* of the latest entry, for error messages */
};

static void overlaid_close(struct overlaid *view)
{
    for (size_t i = 0; i < COUNT(view->folders); i++)
        close_fd(&view->folders[i]);
}

/* Gives the number of the first folder that has NAME, or -ENOENT. */
static int find_first(const struct overlaid *view, const char *name, struct stat *status)
{
    for (int i = 0; i < (int)COUNT(view->folders); i++) {
        if (view->folders[i] < 0)
            continue;
        if (fstatat(view->folders[i], name, status, AT_SYMLINK_NOFOLLOW) == 0)
            return i;
        if (errno != ENOENT)
            return last_errno();
    }
    return -ENOENT;
}

static bool is_whiteout(const struct stat *status)
{
    return S_ISCHR(status->st_mode) && status->st_rdev == 0;
}

/* Opens the folder NAME in each of OUTER's, down to one that hides those below it. */
static int merge(const struct overlaid *outer, const char *name, struct overlaid *inner)
{
    int result = -ENOENT;
    for (size_t i = 0; i < COUNT(outer->folders); i++) {
        int fd = outer->folders[i] < 0
                     ? -ENOENT
                     : open_beneath(outer->folders[i], name, O_RDONLY | O_DIRECTORY);
        if (fd == -ENOENT)
            continue;
        if (fd < 0)
            return result == 0 && (fd == -ENOTDIR || fd == -ELOOP) ? 0 : fd;
        inner->folders[i] = fd;
        result = 0;
        char mark = 0;
        if (fgetxattr(fd, "user.overlay.opaque", &mark, 1) == 1 && mark == 'y')
            break;
    }
    return result;
}

static int enter(const struct export *what, const struct overlaid *outer, const char *name,
                 struct overlaid *inner)
{
    struct stat status;
    TRY(merge(outer, name, inner));
    for (size_t i = 0; i < what->layer_count; i++) {
        if (fstat(inner->folders[0], &status) == 0 &&
            status.st_ino == what->layers[i].mount_point) {
            overlaid_close(inner);
            return merge(&what->layers[i].content, ".", inner);
        }
    }
    return 0;
}

static int put_entry(struct exporter *self, const struct overlaid *view, const char *name,
                     const char *as, size_t depth);

static int put_folder(struct exporter *self, const struct overlaid *outer, const char *name,
                      size_t depth)
{
    AUTO(overlaid_close) struct overlaid view = NO_FOLDERS;
    AUTO_STRLIST struct strlist names = { 0 };
    TRY(depth == MIRROR_DEPTH_MAX ? -ENAMETOOLONG : enter(self->what, outer, name, &view));
    for (size_t i = 0; i < COUNT(view.folders); i++)
        TRY(view.folders[i] < 0 ? 0 : folder_list(view.folders[i], &names));
    strlist_sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        if (i > 0 && text_equal(names.items[i], names.items[i - 1]))
            continue;
        int result = put_entry(self, &view, names.items[i], names.items[i], depth + 1);
        TRY(result == -ENODATA ? 0 : result);
    }
    return mirror_put(&self->out, (struct mirror_record){ MIRROR_LEAVE });
}

static int put_file(struct exporter *self, int folder, const char *name, const char *as)
{
    AUTO_CLOSE int file = open_beneath(folder, name, O_RDONLY | O_NONBLOCK);
    struct stat status;
    TRY(file == -ENOENT ? -ENODATA : file);
    if (fstat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return -ESTALE;
    return mirror_put_file(&self->out, as, file, &status);
}

/* Gives -ENODATA, having written nothing, if NAME is not there: a running box may just have removed
 * it. */
static int put_entry(struct exporter *self, const struct overlaid *view, const char *name,
                     const char *as, size_t depth)
{
    struct stat status;
    text_copy(self->name, sizeof self->name, name);
    int first = find_first(view, name, &status);
    if (first == -ENOENT || (first >= 0 && is_whiteout(&status)))
        return -ENODATA;
    TRY(first);
    if (S_ISREG(status.st_mode))
        return put_file(self, view->folders[first], name, as);
    if (S_ISLNK(status.st_mode))
        return mirror_put_link(&self->out, as, view->folders[first], name);
    if (!S_ISDIR(status.st_mode))
        return mirror_put(&self->out, (struct mirror_record){ MIRROR_REMOVE, as });
    TRY(mirror_put(&self->out,
                   (struct mirror_record){ MIRROR_ENTER, as, (uint16_t)status.st_mode }));
    return put_folder(self, view, name, depth);
}

static int put_path(struct exporter *self)
{
    char path[PATH_MAX], *name = path;
    AUTO(overlaid_close) struct overlaid view = NO_FOLDERS;
    TRY(text_copy(path, sizeof path, self->what->path[0] ? self->what->path : "."));
    TRY(view.folders[0] = open_beneath(self->what->root, ".", O_PATH | O_DIRECTORY));
    for (char *slash; (slash = strchr(name, '/')); name = slash + 1) {
        AUTO(overlaid_close) struct overlaid inner = NO_FOLDERS;
        *slash = '\0';
        text_copy(self->name, sizeof self->name, name);
        TRY(enter(self->what, &view, name, &inner));
        SWAP(view, inner);
    }
    TRY(mirror_put(&self->out, (struct mirror_record){ MIRROR_ROOT }));
    TRY(put_entry(self, &view, name, MIRROR_EXPORTED, 0));
    TRY(mirror_put(&self->out, (struct mirror_record){ MIRROR_DONE }));
    return mirror_flush(&self->out);
}

int mirror_export(const struct export *what, int out, struct error *err)
{
    struct exporter self = { what, { out, UINT64_MAX }, "." };
    int result = put_path(&self);
    buf_free(&self.out.queued);
    if (result == -ELOOP || result == -ENOTDIR)
        return fail(err, result, "%s is a link or a file, and no folder", self.name);
    if (result == -ENAMETOOLONG)
        return fail(err, result, "it has folders more than %d deep", MIRROR_DEPTH_MAX);
    return result < 0 ? fail(err, result == -ENODATA ? -ENOENT : result, "%s: %m", self.name) : 0;
}
