#include "host/control/box_edit.h"

#include "host/control/job.h"
#include "lib/base/child.h"
#include "lib/base/say.h"
#include "lib/changeset/protocol.h"
#include "lib/link/control.h"

#include <stdio.h>
#include <sys/socket.h>

static int send_list(int list, int socket)
{
    char chunk[64 * KIB];
    for (off_t at = 0;;) {
        ssize_t got = pread(list, chunk, sizeof chunk, at);
        ssize_t sent = got > 0 ? send(socket, chunk, (size_t)got, MSG_NOSIGNAL) : got;
        if (sent <= 0)
            return sent < 0 ? last_errno() : 0;
        at += sent;
    }
}

/* These three give the editor's exit code. WORDS follow `cordon files`, and LIST may be -1. */
static int run_editor(const struct box *box, const char *const *words, int list, struct buf *said,
                      struct error *err)
{
    AUTO(job_request_free) struct job_request job = { 0 };
    AUTO_CLOSE int input = -1, its_input = -1, output = -1, its_output = -1;
    strlist_add(&job.argv, BOX_INIT_PATH);
    strlist_add(&job.argv, "files");
    int result = strlist_add_all(&job.argv, (char *const *)words)
            ?: fd_pair(&input, &its_input) ?: fd_pair(&output, &its_output);
    if (result < 0)
        return fail(err, result, "cannot reach box %s: %m", box->name);
    job.folder = "/";
    AUTO_CLOSE int connection =
        control_exec(box, &job, (int[]){ its_input, its_output, its_output }, err);
    TRY(connection);
    close_fd(&its_input);
    close_fd(&its_output);
    control_limit_silence(input);
    control_limit_silence(output);
    control_limit_silence(connection);
    result = list < 0 ? 0 : send_list(list, input);
    close_fd(&input);
    if (result == -EAGAIN || fd_read_all(output, said) == -EAGAIN)
        return fail(err, -EINPROGRESS, "box %s has not answered for %d seconds", box->name,
                    SILENCE_SECONDS);
    int code = control_await_exit(connection, err);
    buf_add_text(said, err->text);
    return code;
}

static int edit_running(const struct box *box, const struct edit_place *place, int list,
                        bool finishes, struct buf *said, struct error *err)
{
    const char *const lent[] = { "edit-from", place->inner, place->lent, NULL };
    const char *const sent[] = { "edit", place->inner, finishes ? "finish" : NULL, NULL };
    int code = place->lent && !finishes ? run_editor(box, lent, -1, said, err) : EDITS_LIST_UNSEEN;
    if (code != EDITS_LIST_UNSEEN)
        return code;
    buf_reset(said);
    return run_editor(box, sent, list, said, err);
}

static int edit_stopped(const struct box *box, int folder, int list, bool finishes,
                        struct buf *said, struct error *err)
{
    char uid[16];
    snprintf(uid, sizeof uid, "%u", box->uid);
    char *const argv[] = { CHANGES_PROGRAM, finishes ? CHANGES_FINISH : CHANGES_EDIT, uid, NULL };
    const int fds[] = { list, -1, -1, folder };
    const struct spawn how = { NULL, argv, NULL, fds, COUNT(fds), .own_session = true };
    return child_run(&how, said, 0, err);
}

/* Those only show that the editor is at work. The last line's end goes too. */
static void drop_empty_lines(struct buf *said)
{
    size_t kept = 0;
    for (size_t i = 0; i < said->len; i++)
        if (said->data[i] != '\n' || (kept > 0 && said->data[kept - 1] != '\n'))
            said->data[kept++] = said->data[i];
    if (said->len > 0)
        said->data[said->len = kept - (kept > 0 && said->data[kept - 1] == '\n')] = '\0';
}

int box_edit(struct box *box, const struct edit_place *place, int list, bool finishes,
             struct error *err)
{
    AUTO_BUF struct buf said = { 0 };
    int code = -ESRCH;
    while (code == -ESRCH) {
        int claimed = box->lock >= 0 ? 0 : box_claim(box, err);
        if (claimed == -EBUSY)
            code = edit_running(box, place, list, finishes, &said, err);
        else if (claimed == 0 && place->stored < 0)
            return fail(err, -EEXIST, "box %s is not running, so it has no %s", box->name,
                        place->inner);
        else
            code = claimed ?: edit_stopped(box, place->stored, list, finishes, &said, err);
    }
    drop_empty_lines(&said);
    if (code == EDITS_MADE && said.len > 0)
        say("%.4000s", buf_text(&said));
    if (code <= 0)
        return code;
    if (code == EDITS_NOT_MADE)
        return fail(err, -EEXIST, "nothing was written; move these out of the way in box %s:\n%s",
                    box->name, buf_text(&said));
    return fail(err, -EINPROGRESS, "writing in box %s was cut short: %s", box->name,
                buf_text(&said));
}
