/* The half of the handoff that `cordon run` has. handoff.c decodes it, in the same order. */
#include "host/handoff/handoff_internal.h"
#include "lib/base/fd.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"

static void keep_on_exec(int *fd)
{
    fcntl(*fd, F_SETFD, 0);
}

void handoff_free(struct handoff *self)
{
    handoff_each_descriptor(self, close_fd);
    state_close(&self->state);
    box_close(&self->box);
    json_decref(self->stored_policy);
    json_decref(self->policy);
    json_decref(self->traffic);
    json_decref(self->start_record);
    json_decref(self->ca);
    buf_free(&self->own_roots);
    buf_free(&self->system_roots);
    free(self->published);
    strlist_free(&self->environment);
    job_request_free(&self->command);
}

static int encode(const struct handoff *self, struct buf *out)
{
    AUTO_JSON *values = json_pack("[O, O, O, O, O]", self->stored_policy, self->policy,
                                  self->traffic, self->start_record, self->ca);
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
    buf_put_blob(out, self->own_roots.data, self->own_roots.len);
    buf_put_blob(out, self->system_roots.data, self->system_roots.len);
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
    handoff_each_descriptor(self, keep_on_exec);
    /* The name is there only for whoever lists the machine's processes. */
    execv(program, (char *[]){ program, number, self->box.name, NULL });
    return fail(err, -errno, "cannot run %s: %m", program);
}
