/* `cordon files watch`: reports the changes in a folder, using inotify. */
#include "box/files.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/inotify.h>

#define WATCHED (IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVE | IN_ATTRIB)

static const uint32_t masks[FILE_RECORD_KINDS] = {
    [FILE_RECORD_CREATED] = IN_CREATE | IN_MOVED_TO,
    [FILE_RECORD_WRITTEN] = IN_MODIFY,
    [FILE_RECORD_REMOVED] = IN_DELETE,
    [FILE_RECORD_RENAMED] = IN_MOVED_FROM,
    [FILE_RECORD_CHMOD] = IN_ATTRIB,
};

struct watcher {
    int fd;
    const char *root;
    bool recursive;
    char **folders; /* paths, by the number of their watch */
    size_t count;
};

static void watcher_free(struct watcher *watcher)
{
    close_fd(&watcher->fd);
    for (size_t i = 0; i < watcher->count; i++)
        free(watcher->folders[i]);
    free(watcher->folders);
}

static int watch_folder(struct watcher *watcher, const char *path, struct error *err)
{
    uint32_t follow = text_equal(path, watcher->root) ? 0 : IN_DONT_FOLLOW;
    int number = inotify_add_watch(watcher->fd, path, WATCHED | IN_ONLYDIR | follow);
    if (number < 0)
        return fail(err, -errno, "cannot watch %s: %m", path);
    while (watcher->count <= (size_t)number)
        if (!ARRAY_APPEND(watcher->folders, watcher->count))
            return fail_memory(err);
    free(watcher->folders[number]);
    if (!(watcher->folders[number] = strdup(path)))
        return fail_memory(err);
    AUTO_CLOSE int folder = watcher->recursive ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    AUTO_STRLIST struct strlist names = { 0 };
    if (folder >= 0)
        folder_list(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        /* A child that is not a folder fails harmlessly. Only running out of watches matters. */
        if (child && watch_folder(watcher, child, err) == -ENOSPC)
            return -ENOSPC;
    }
    return 0;
}

static int report(struct watcher *watcher, const struct inotify_event *event, struct error *err)
{
    if (event->mask & IN_Q_OVERFLOW)
        return fail(err, -EOVERFLOW, "changes came faster than they were read, and some are lost");
    if (event->len == 0 || (size_t)event->wd >= watcher->count || !watcher->folders[event->wd])
        return 0;
    AUTO_FREE char *path = path_join(watcher->folders[event->wd], event->name);
    if (!path)
        return fail_memory(err);
    if (watcher->recursive && event->mask & IN_ISDIR && event->mask & (IN_CREATE | IN_MOVED_TO))
        watch_folder(watcher, path, err);
    for (enum file_record_kind kind = 0; kind < FILE_RECORD_KINDS; kind++)
        if (event->mask & masks[kind])
            TRY(files_print(&(struct file_record){ kind, path_within(path, watcher->root) }, err));
    return 0;
}

int files_watch(const char *path, const char *recursive, struct error *err)
{
    AUTO(watcher_free) struct watcher watcher = { inotify_init1(IN_CLOEXEC), path, !!recursive };
    TRY(watch_folder(&watcher, path, err));
    TRY(files_print(&(struct file_record){ FILE_RECORD_WATCHING }, err));
    static _Alignas(struct inotify_event) char events[16 * KIB];
    for (ssize_t len; (len = read(watcher.fd, events, sizeof events)) > 0;) {
        for (const char *at = events; at < events + len;) {
            const struct inotify_event *event = (const void *)at;
            TRY(report(&watcher, event, err));
            at += sizeof *event + event->len;
        }
    }
    return fail(err, -errno, "cannot watch %s: %m", path);
}
