#include "box/disk_report.h"

#include "lib/base/error.h"

#include <sys/param.h>
#include <sys/statfs.h>

struct sizes {
    uint64_t in_memory;
    uint64_t on_own_disk;
};

static struct event *timer;
static struct sizes at_start, reported;

static uint64_t used_at(const char *path)
{
    struct statfs status;
    return statfs(path, &status) < 0 ? 0 : (status.f_blocks - status.f_bfree) * status.f_bsize;
}

static struct sizes measure(const struct init *init)
{
    return (struct sizes){ used_at(BOX_SHARED_MEMORY) + used_at(BOX_RUNTIME),
                           init->platform->has_own_disk ? used_at("/") : 0 };
}

void disk_report_update(struct init *init)
{
    if (!timer)
        return;
    struct sizes now = measure(init);
    if (now.in_memory == reported.in_memory && now.on_own_disk == reported.on_own_disk)
        return;
    reported = now;
    AUTO_BUF struct buf fields = { 0 };
    buf_put_u64(&fields, now.in_memory - MIN(now.in_memory, at_start.in_memory));
    buf_put_u64(&fields, now.on_own_disk - MIN(now.on_own_disk, at_start.on_own_disk));
    link_send(init->control, CONTROL_DISK_USE, &fields);
}

static void on_timer(evutil_socket_t fd, short what, void *init)
{
    disk_report_update(init);
}

int disk_report_start(struct init *init, struct error *err)
{
    static const struct timeval interval = { .tv_usec = 100000 };
    reported = at_start = measure(init);
    timer = event_new(init->loop, -1, EV_PERSIST, on_timer, init);
    return timer && event_add(timer, &interval) == 0 ? 0 : fail_memory(err);
}
