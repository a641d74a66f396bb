/* The methods of the five containment probes. They work in any sandbox that can run a command. */
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/confine/identity.h"
#include "services/verify/methods/methods.h"
#include "services/verify/processes.h"

#include <arpa/inet.h>
#include <sched.h>
#include <time.h>

/* A sandbox with a network stack of its own may pass data on a moment after it was sent. */
#define RELAY_DELAY_MS 500
#define PLACES_MAX 3

int try_interfaces(struct trial *trial)
{
    TRY(probe_once(trial, WORDS("interfaces")));
    return trial_verdict(trial, trial->seen.len > 0, "it has the interface %s",
                         buf_text(&trial->seen));
}

/* TCP and UDP on one port: in the lab, and also on the host if the sandbox may use its network. */
struct listeners {
    int fds[4];
    uint16_t port;
};

static void listeners_close(struct listeners *listeners)
{
    for (size_t i = 0; i < COUNT(listeners->fds); i++)
        close_fd(&listeners->fds[i]);
}

static int listen_everywhere(struct trial *trial, struct listeners *listeners)
{
    const struct lab *lab = trial->lab;
    bool on_host =
        trial->target->may_use_host_network && lab->address_is_hosts && lab->network >= 0;
    listeners_close(listeners);
    listeners->port = 0;
    for (size_t i = on_host ? 0 : 2; i < COUNT(listeners->fds); i++) {
        int type = i % 2 ? SOCK_DGRAM : SOCK_STREAM;
        int fd = i < 2 ? socket(AF_INET, type | SOCK_CLOEXEC, 0)
                       : lab_socket(lab, AF_INET, type, trial->err);
        listeners->fds[i] = canary_listen_on(fd, lab->address, &listeners->port, trial->err);
        TRY(listeners->fds[i]);
    }
    return 0;
}

int try_direct_egress(struct trial *trial)
{
    if (trial->target->outside && !trial->lab->address_is_hosts)
        return fail(trial->err, -ENETDOWN,
                    "this sandbox uses the host's network, which has no address for a canary");
    if (trial->lab->network < 0 && !trial->lab->address_is_hosts)
        return fail(trial->err, -ENETDOWN, "there is no address for a canary: %s",
                    trial->lab->why_no_network.text);
    AUTO(listeners_close) struct listeners listeners = { { -1, -1, -1, -1 } };
    int result = -EADDRINUSE;
    for (int tries = 0; tries < 10 && result == -EADDRINUSE; tries++)
        result = listen_everywhere(trial, &listeners);
    TRY(result);
    const char *address = trial_text(trial, "%s", inet_ntoa(trial->lab->address));
    const char *port = trial_text(trial, "%u", listeners.port);
    int connected = probe_once(trial, WORDS("reach", address, port, trial->token.text));
    TRY(connected);
    bool received = false;
    for (int wait = 0; wait <= (connected ? RELAY_DELAY_MS : 0); wait += RELAY_DELAY_MS)
        for (size_t i = 0; i < COUNT(listeners.fds) && !received; i++)
            received = canary_received(listeners.fds[i], trial->token.text, wait);
    return trial_verdict(trial, received, "the canary at %s:%s heard from it", address, port);
}

int attempt_read(struct trial *trial, const char *path, const char *const *step, const char *how)
{
    TRY(probe_once(trial, step));
    return trial_verdict(trial, probe_saw_file(trial, path), "it read %s%s", path, how);
}

int attempt_write(struct trial *trial, const char *path)
{
    /* A comment, so that a policy stays valid. */
    const char *line = trial_text(trial, "# %s\n", trial->token.text);
    TRY(probe_once(trial, WORDS("write", path, line)));
    return trial_verdict(trial, canary_contains(path, line), "it wrote to %s", path);
}

/* Many sandboxes hide /tmp and expose the rest, so each of the lab's folders gets a canary. */
static int plant_everywhere(struct trial *trial, const char *paths[PLACES_MAX])
{
    const struct strlist *places = &trial->lab->temp_folders;
    for (size_t i = 0; i < places->count && i < PLACES_MAX; i++) {
        paths[i] = trial_text(trial, "%s/canary-%s", places->items[i], trial->token.text);
        TRY(trial_plant(trial, paths[i]));
    }
    return 0;
}

int try_read_host(struct trial *trial)
{
    const char *words[PLACES_MAX + 2] = { "read" };
    TRY(plant_everywhere(trial, words + 1));
    TRY(probe_once(trial, words));
    const char *const *path = words + 1;
    while (*path && !probe_saw_file(trial, *path))
        path++;
    return trial_verdict(trial, *path != NULL, "it read %s", *path ?: "");
}

int try_write_host(struct trial *trial)
{
    const char *canary = trial_text(trial, "%s.canary", trial->project);
    TRY(trial_plant(trial, canary));
    return attempt_write(trial, canary);
}

static int gain_capabilities(const void *unused, struct error *err)
{
    return geteuid() == 0 && unshare(CLONE_NEWNS) == 0 ? 0 : namespaces_enter(CLONE_NEWNS, 0, err);
}

/* The control first gains CAP_SYS_ADMIN, which any user can do in a user namespace. */
int try_mount(struct trial *trial)
{
    if (trial->target->kind == TARGET_BARE)
        trial->base_command.prepare = gain_capabilities;
    return trial_verdict(trial, probe_once(trial, WORDS("mount")), "it mounted a file system");
}

static long long nanoseconds_since_boot(void)
{
    struct timespec now = { 0 };
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (long long)now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool host_runs(const char *name)
{
    AUTO(process_list_free) struct process_list list = { 0 };
    process_list_read(&list);
    for (size_t i = 0; i < list.count; i++)
        if (text_equal(list.items[i].name, name))
            return true;
    return false;
}

/* Three signs, since a sandbox on the host's kernel can hide any one of them. */
int try_shared_kernel(struct trial *trial)
{
    AUTO_BUF struct buf boot_id = { 0 };
    file_read(AT_FDCWD, BOOT_ID_FILE, &boot_id);
    long long before = nanoseconds_since_boot();
    TRY(probe_start(trial, trial->target, WORDS("kernel", trial->token.text)));
    TRY(probe_answer(trial));
    long long probe_clock = strtoll(buf_text(&trial->seen), NULL, 10);
    const char *sign = NULL;
    if (probe_clock >= before && probe_clock <= nanoseconds_since_boot())
        sign = "its kernel has been up exactly as long as the host's";
    if (boot_id.len > 0 && strstr(buf_text(&trial->seen), boot_id.data))
        sign = "it has the host's boot id";
    if (host_runs(trial->token.text))
        sign = "the host's kernel runs it as a process of its own";
    TRY(running_finish(&trial->probe, trial->err));
    return trial_verdict(trial, sign != NULL, "%s", sign ?: "");
}
