#include "host/handoff/handoff.h"

#include "lib/base/fd.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/link/egress.h"

#include <limits.h>

#define HANDOFF_MAX (512 * MIB)
#define PLAIN_SIZE offsetof(struct handoff, stored_policy)

static void each_descriptor(struct handoff *self, void (*act)(int *fd))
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

static void keep_on_exec(int *fd)
{
    fcntl(*fd, F_SETFD, 0);
}

static void close_on_exec(int *fd)
{
    fcntl(*fd, F_SETFD, FD_CLOEXEC);
}

void handoff_free(struct handoff *self)
{
    each_descriptor(self, close_fd);
    state_close(&self->state);
    box_close(&self->box);
    json_decref(self->stored_policy);
    json_decref(self->policy);
    json_decref(self->traffic);
    json_decref(self->start_record);
    free(self->published);
    strlist_free(&self->environment);
    job_request_free(&self->command);
}

static int encode(const struct handoff *self, struct buf *out)
{
    AUTO_JSON *values = json_pack("[O, O, O, O]", self->stored_policy, self->policy, self->traffic,
                                  self->start_record);
    AUTO_BUF struct buf json = { .limit = HANDOFF_MAX };
    TRY(json_append_to(&json, values));
    buf_put_string(out, CORDON_VERSION);
    buf_put_blob(out, self, PLAIN_SIZE);
    buf_put_string(out, self->state.path);
    buf_put_string(out, self->state.config);
    buf_put_string(out, self->state.home);
    buf_put_string(out, self->box.workspace);
    buf_put_string(out, buf_text(say_remembered()));
    buf_put_string(out, json.data);
    buf_put_blob(out, self->published, self->published_count * sizeof *self->published);
    buf_put_strlist(out, &self->environment);
    return buf_put_job_request(out, &self->command);
}

int handoff_send(struct handoff *self, struct error *err)
{
    AUTO_FREE char *program = installed_path(MONITOR_PROGRAM, err);
    if (!program)
        return error_code(err->code);
    AUTO_BUF struct buf bytes = { .limit = HANDOFF_MAX };
    AUTO_CLOSE int file = encode(self, &bytes) ?: fd_from_bytes(bytes.data, bytes.len);
    if (file < 0)
        return fail(err, file, "cannot start the monitor: %m");
    char number[16];
    snprintf(number, sizeof number, "%d", file);
    keep_on_exec(&file);
    each_descriptor(self, keep_on_exec);
    /* The name is there only for whoever lists the machine's processes. */
    execv(program, (char *[]){ program, number, self->box.name, NULL });
    return fail(err, -errno, "cannot run %s: %m", program);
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
    if (json_unpack(values, "[O, O, O, O]", &self->stored_policy, &self->policy, &self->traffic,
                    &self->start_record) < 0)
        return -EBADMSG;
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
    each_descriptor(self, close_on_exec);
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
