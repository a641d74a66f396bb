#include "host/copy/mirror_program.h"

#include "host/copy/interrupt.h"
#include "lib/base/say.h"
#include "lib/base/strlist.h"
#include "lib/base/text.h"

#define POLL_STEP_MS 100

int mirror_program_start(char *const *words, uid_t uid, struct mirror_fds fds, struct child *child,
                         struct error *err)
{
    AUTO_STRLIST struct strlist argv = { 0 };
    strlist_add_all(&argv, (char *const[]){ "cordon-mirror", words[0], NULL });
    strlist_addf(&argv, "%u", uid);
    if (strlist_add_all(&argv, words + 1) < 0)
        return fail_memory(err);
    const int all[] = { -1, -1, -1, fds.file, fds.root, fds.source, fds.claim };
    const struct spawn how = { NULL, argv.items, NULL, all, COUNT(all), .own_session = true };
    return child_start(&how, CAPTURE_OUTPUT, child, err);
}

int mirror_program_finish(struct child *child, const char *activity, struct buf *said,
                          struct error *err)
{
    int result = 0;
    while (result >= 0 && (child->pid > 0 || child->output >= 0)) {
        result = interrupt_is_pending() ? -EINTR : child_poll(child, said, POLL_STEP_MS);
        progress("%s", activity);
    }
    progress_end();
    if (result < 0)
        return fail(err, result, "%m");
    AUTO_BUF struct buf why = { 0 };
    text_escape(&why, buf_text(said), said->len, ESCAPE_LINE);
    if (child->exit_code != 0)
        return fail(err, -EIO, "%s", why.len > 0 ? why.data : "cordon-mirror was killed");
    return 0;
}
