#include "box/files.h"

#include "lib/base/folder.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <sys/inotify.h>

#define WATCHED (IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVE | IN_ATTRIB)

static const struct {
    uint32_t mask;
    const char *type;
} kinds[] = {
    { IN_CREATE | IN_MOVED_TO, "create" }, { IN_MODIFY, "write" }, { IN_DELETE, "remove" },
    { IN_MOVED_FROM, "rename" },           { IN_ATTRIB, "chmod" },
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
        /* Most are no folders. Only running out of watches is a failure. */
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
    for (size_t i = 0; i < COUNT(kinds); i++) {
        if (!(event->mask & kinds[i].mask))
            continue;
        AUTO_JSON *line =
            json_pack("{s:o, s:s}", "name", json_lossy(path_within(path, watcher->root)), "type",
                      kinds[i].type);
        TRY(json_print(line, err));
    }
    return 0;
}

int files_watch(const char *path, const char *recursive, struct error *err)
{
    AUTO(watcher_free) struct watcher watcher = { inotify_init1(IN_CLOEXEC), path, !!recursive };
    TRY(watch_folder(&watcher, path, err));
    AUTO_JSON *ready = json_object();
    TRY(json_print(ready, err));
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
