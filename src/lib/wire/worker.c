#include "lib/wire/worker.h"

#include "lib/base/fd.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/units.h"
#include "lib/link/egress.h"

#include <malloc.h>
#include <signal.h>

void worker_stop(void *owner, const struct error *why)
{
    struct worker *worker = owner;
    if (worker->failure.code == 0)
        worker->failure = *why;
    event_base_loopbreak(worker->loop);
}

static void prepare_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    fd_raise_limit();
    /* Otherwise the buffers of a large transfer go back to the kernel and return, all the time. */
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);
    mallopt(M_TRIM_THRESHOLD, 8 * MIB);
}

int worker_main(struct worker *worker, char **argv, const struct link_handler *handlers,
                int (*start)(struct worker *worker, struct error *err))
{
    uint64_t uid;
    if (!argv[0] || !argv[1] || argv[2] || parse_number(argv[1], UINT32_MAX, &uid) < 0) {
        say("this program is a part of `cordon run`, which starts it");
        return EXIT_USAGE;
    }
    prepare_process();
    const struct link_config config = {
        .handlers = handlers,
        .on_end = worker_stop,
        .owner = worker,
        .max_streams = 2 * EXCHANGES_MAX,
    };
    worker->uid = (uid_t)uid;
    worker->loop = event_base_new();
    worker->monitor = worker->loop ? link_new(worker->loop, EGRESS_FD_MONITOR, &config) : NULL;
    if (!worker->monitor)
        return EXIT_CORDON_FAILED;
    if (start(worker, &worker->failure) == 0)
        event_base_dispatch(worker->loop);
    AUTO_BUF struct buf fields = { 0 };
    buf_put_string(&fields, worker->failure.text);
    link_send(worker->monitor, EGRESS_FAILED, &fields);
    link_flush(worker->monitor);
    return EXIT_CORDON_FAILED;
}
