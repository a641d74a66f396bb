#include "box/mirror.h"

#include "box/mirror_internal.h"
#include "lib/base/fd.h"
#include "lib/base/units.h"

#include <poll.h>
#include <signal.h>
#include <sys/param.h>

/* The pause between rounds: PAUSE_MS, or PAUSE_FACTOR times the last round if that is longer. */
#define PAUSE_MS 2000
#define PAUSE_FACTOR 4

void mirror_free(struct mirror **owned)
{
    struct mirror *mirror = take_ptr(owned);
    if (!mirror)
        return;
    for (size_t i = 0; i < mirror->root_count; i++) {
        close_fd(&mirror->roots[i].fd);
        known_free(&mirror->roots[i].known);
    }
    close_fd(&mirror->out.fd);
    buf_free(&mirror->out.queued);
    free(mirror->roots);
    free(mirror);
}

int mirror_send(struct mirror *mirror, const struct mirror_record *record)
{
    while (mirror->announced < mirror->depth)
        TRY(mirror_put(&mirror->out, mirror->parents[mirror->announced++]));
    return record ? mirror_put(&mirror->out, *record) : 0;
}

void mirror_enter(struct mirror *mirror, const struct mirror_record *step)
{
    mirror->parents[mirror->depth++] = *step;
}

int mirror_leave(struct mirror *mirror)
{
    bool was_announced = mirror->announced == mirror->depth--;
    mirror->announced = MIN(mirror->announced, mirror->depth);
    return was_announced && mirror->depth > 0
               ? mirror_put(&mirror->out, (struct mirror_record){ MIRROR_LEAVE })
               : 0;
}

static int for_each_root(struct mirror *mirror,
                         int (*pass)(struct mirror *, int, struct known_file *))
{
    for (size_t i = 0; i < mirror->root_count; i++) {
        mirror_enter(mirror, &(struct mirror_record){ MIRROR_ROOT, .number = i });
        TRY(pass(mirror, mirror->roots[i].fd, &mirror->roots[i].known));
        TRY(mirror_leave(mirror));
    }
    return 0;
}

/* Removals come last, so that a round which is cut short loses no file that was only moved. */
static int send_round(struct mirror *mirror, size_t requests)
{
    TRY(for_each_root(mirror, scan_for_changes));
    TRY(for_each_root(mirror, scan_for_removals));
    while (requests-- > 0)
        TRY(mirror_put(&mirror->out, (struct mirror_record){ MIRROR_DONE }));
    return mirror_flush(&mirror->out);
}

int mirror_new(const struct strlist *paths, struct mirror **made, int *socket, struct error *err)
{
    struct mirror *mirror = *made = calloc(1, sizeof *mirror);
    if (!mirror)
        return fail_memory(err);
    mirror->out = (struct mirror_output){ .fd = -1, .room = UINT64_MAX };
    for (size_t i = 0; i < paths->count; i++) {
        struct mirror_root *root = ARRAY_APPEND(mirror->roots, mirror->root_count);
        if (!root || (root->fd = open(paths->items[i], O_PATH | O_CLOEXEC)) < 0)
            return fail(err, -errno, "cannot open %s: %m", paths->items[i]);
    }
    int result = fd_pair(&mirror->out.fd, socket) ?: for_each_root(mirror, scan_for_changes);
    mirror->has_baseline = true;
    return result < 0 ? fail(err, result, "cannot list the box's files: %m") : 0;
}

int mirror_serve(struct mirror *mirror, struct error *err)
{
    signal(SIGPIPE, SIG_IGN);
    for (uint64_t took = 0;;) {
        char requests[64];
        struct pollfd waited = { .fd = mirror->out.fd, .events = POLLIN };
        bool was_asked = poll(&waited, 1, (int)MAX(PAUSE_MS, took * PAUSE_FACTOR)) > 0;
        ssize_t count = was_asked ? read(mirror->out.fd, requests, sizeof requests) : 0;
        if (was_asked && count <= 0)
            return 0;
        uint64_t began = monotonic_milliseconds();
        int result = send_round(mirror, (size_t)count);
        if (result < 0)
            return fail(err, result, "cannot send the box's changes: %m");
        took = monotonic_milliseconds() - began;
    }
}
