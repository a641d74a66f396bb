/* The monitor's half of the handoff, and starting workers. */
#include "host/handoff/handoff_internal.h"
#include "lib/base/fd.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/link/egress.h"

#include <limits.h>

void handoff_each_descriptor(struct handoff *self, void (*act)(int *fd))
{
    int *const fds[] = {
        &self->state.fd,        &self->box.fd,        &self->box.lock,      &self->start_report,
        &self->init.link,       &self->gate.link,     &self->mirror.link,   &self->diagnostics,
        &self->exchanges,       &self->cgroup.parent, &self->cgroup.folder, &self->cgroup.procs,
        &self->cgroup.lifeline,
    };
    for (size_t i = 0; i < COUNT(fds); i++)
        if (*fds[i] >= 0)
            act(fds[i]);
}

static void close_on_exec(int *fd)
{
    fcntl(*fd, F_SETFD, FD_CLOEXEC);
}

static int decode(struct reader *fields, struct handoff *self)
{
    size_t len;
    /* Cordon may have been upgraded while a large workspace was being copied. */
    bool is_ours = text_equal(reader_string(fields, SIZE_MAX), CORDON_VERSION);
    const void *plain = reader_blob(fields, &len);
    if (!is_ours || len != PLAIN_SIZE)
        return -EBADMSG;
    memcpy(self, plain, len);
    char **const texts[] = { &self->state.path, &self->state.config, &self->state.home,
                             &self->box.workspace };
    for (size_t i = 0; i < COUNT(texts); i++)
        *texts[i] = (char *)reader_string(fields, SIZE_MAX);
    buf_add_text(say_remembered(), reader_string(fields, SIZE_MAX));
    AUTO_JSON *values = json_loads(reader_string(fields, SIZE_MAX), 0, NULL);
    if (json_unpack(values, "[O, O, O, O, O]", &self->stored_policy, &self->policy, &self->traffic,
                    &self->start_record, &self->ca) < 0)
        return -EBADMSG;
    self->own_roots.data = (char *)reader_blob(fields, &self->own_roots.len);
    self->system_roots.data = (char *)reader_blob(fields, &self->system_roots.len);
    const void *published = reader_blob(fields, &len);
    self->published_count = len / sizeof *self->published;
    if (!(self->published = malloc(len + 1)))
        return -ENOMEM;
    memcpy(self->published, published, len);
    reader_strlist(fields, &self->environment);
    return reader_job_request(fields, &self->command);
}

int handoff_receive(char **argv, struct handoff *self, struct error *err)
{
    static struct buf bytes = { .limit = HANDOFF_MAX };
    uint64_t number;
    if (!argv[0] || !argv[1] || parse_number(argv[1], INT_MAX, &number) < 0)
        return fail(err, -EINVAL, MONITOR_PROGRAM " is started by `cordon run`");
    AUTO_CLOSE int file = (int)number;
    int result = fd_read_all(file, &bytes);
    struct reader fields = reader_of(bytes.data, bytes.len);
    if (result < 0 || (result = decode(&fields, self)) < 0)
        return fail(err, result,
                    "the monitor cannot read what `cordon run` sent: %m; run it again");
    handoff_each_descriptor(self, close_on_exec);
    return 0;
}

/* A worker gets no standard stream: the user's terminal is not for a process that the box may take
 * over. */
int worker_spawn(const char *name, uid_t uid, const int *own, size_t own_count,
                 struct linked_process *worker, struct error *err)
{
    AUTO_CLOSE int ours = -1, theirs = -1;
    char program[32], uid_text[16];
    snprintf(program, sizeof program, "cordon-%s", name);
    snprintf(uid_text, sizeof uid_text, "%u", uid);
    if (fd_pair(&ours, &theirs) < 0)
        return fail(err, -errno, "cannot make a link to the %s: %m", name);
    int fds[SPAWN_FDS_MAX] = { -1, -1, -1, theirs };
    memcpy(&fds[EGRESS_FD_EXCHANGES], own, own_count * sizeof *own);
    const struct spawn how = { NULL, (char *[]){ program, uid_text, NULL }, .fds = fds,
                               .fd_count = EGRESS_FD_EXCHANGES + own_count, .own_session = true };
    pid_t pid = spawn(&how, err);
    TRY(pid);
    *worker = (struct linked_process){ pid, take_fd(&ours) };
    return 0;
}
