/* Reads a box's proposal. The box may have left anything under that name, and what is no valid
 * proposal counts as none. */
#include "host/diff/review.h"
#include "lib/base/fd.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <sys/param.h>

int box_proposal_load(const struct box *box, struct proposal *proposal, struct error *err)
{
    AUTO_CLOSE int found = open_beneath(box->fd, HOME_FOLDER "/" PROPOSAL_FILE, O_PATH);
    struct stat status;
    if (found < 0 || fstat(found, &status) < 0 || !S_ISREG(status.st_mode))
        return error_is_shortage(found) ? fail(err, found, "cannot read the proposal: %m") : 0;
    AUTO_BUF struct buf text = { .limit = PROPOSAL_FILE_MAX };
    int result = file_read(AT_FDCWD, fd_path(found).text, &text)
                     ?: proposal_parse(buf_text(&text), text.len, proposal, NULL);
    return error_is_shortage(result) ? fail(err, result, "cannot read the proposal: %m") : 0;
}

json_t *proposal_describe(const struct proposal *proposal)
{
    return proposal->title
               ? json_pack("{s:s, s:s}", "title", proposal->title, "body", proposal->body)
               : json_null();
}

/* Each line has a mark, so that none can pass for Cordon's own. */
void say_proposal(const struct proposal *proposal)
{
    if (!proposal->title)
        return;
    say("the box proposes, in its own words:");
    say("| %s", proposal->title);
    if (proposal->body[0])
        say("|");
    for (const char *line = proposal->body; *line; line += *line == '\n') {
        size_t len = MIN(strcspn(line, "\n"), 2 * KIB);
        while ((line[len] & 0xc0) == 0x80)
            len--;
        say("| %.*s", (int)len, line);
        line += len;
    }
}
