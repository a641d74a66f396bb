/* `cordon propose`, inside a box. */
#include "box/system/system.h"
#include "box/verbs.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/changeset/proposal.h"

#include <stdio.h>

struct propose_flags {
    const char *title, *body, *body_file;
};

static const struct option_spec options[] = {
    { "title", OPTION_TEXT, offsetof(struct propose_flags, title), "TEXT",
      "one line that names the work" },
    { "body", OPTION_TEXT, offsetof(struct propose_flags, body), "TEXT",
      "what it changes, and why" },
    { "body-file", OPTION_TEXT, offsetof(struct propose_flags, body_file), "FILE",
      "the body, from this file; - is standard input" },
    { 0 },
};

/* The user's account names the home folder, since a tool may have changed HOME. */
static int write_proposal(const struct buf *text, struct error *err)
{
    struct account user;
    bool is_known = account_of_uid(BOX_UID, &user) == 0 && !text_equal(user.home, "/");
    AUTO_CLOSE int home = open(is_known ? user.home : getenv("HOME") ?: "", O_PATH | O_CLOEXEC);
    char draft[64];
    snprintf(draft, sizeof draft, PROPOSAL_FILE ".%d", getpid());
    AUTO_CLOSE int file = openat(home, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (file >= 0 && fchmod(file, 0644) == 0 && fd_write_all(file, text->data, text->len) == 0 &&
        renameat(home, draft, home, PROPOSAL_FILE) == 0)
        return 0;
    int result = fail(err, -errno, "cannot write ~/" PROPOSAL_FILE ": %m");
    unlinkat(home, draft, 0);
    return result;
}

int propose(const char *title, const char *body, struct error *err)
{
    AUTO_BUF struct buf text = { 0 };
    AUTO(proposal_free) struct proposal proposal = { 0 };
    if (strpbrk(title, "\r\n"))
        return fail(err, -EINVAL, "a proposal's title is one line");
    if (buf_printf(&text, "%s\n%s", title, body ?: "") < 0)
        return fail_memory(err);
    TRY(proposal_parse(text.data, text.len, &proposal, err));
    buf_reset(&text);
    buf_printf(&text, "%s\n%s", proposal.title, proposal.body);
    return text.failed ? fail_memory(err) : write_proposal(&text, err);
}

static int read_body(const char *path, struct buf *body, struct error *err)
{
    int result =
        text_equal(path, "-") ? fd_read_all(STDIN_FILENO, body) : file_read(AT_FDCWD, path, body);
    if (result == -EMSGSIZE)
        return fail(err, -EINVAL, "a proposal's body has at most %zu bytes", PROPOSAL_BODY_MAX);
    if (result < 0)
        return fail(err, -EINVAL, "cannot read %s: %s", path, strerror(-result));
    return strlen(buf_text(body)) < body->len ? fail(err, -EINVAL, "%s is not text in UTF-8", path)
                                              : 0;
}

int verb_propose(char **argv)
{
    struct propose_flags flags = { 0 };
    const struct usage usage = {
        .synopsis = "cordon propose --title TEXT [--body TEXT | --body-file FILE]",
        .summary = "Give this box's work a title and a body, for its commit and its pull request.\n"
                   "A person reads them with the diff. A later proposal replaces this one.",
        .groups = { { options, &flags } },
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    AUTO_BUF struct buf body = { .limit = 2 * PROPOSAL_BODY_MAX };
    struct error err;
    int result = options_parse(&usage, argv, &operands, &err);
    if (result == 0 && (!flags.title || (flags.body && flags.body_file)))
        result = fail(&err, -EINVAL, "give --title, and at most one of --body and --body-file");
    if (result == 0 && flags.body_file)
        result = read_body(flags.body_file, &body, &err);
    if (result < 0)
        return say_error(&err, EXIT_USAGE);
    result = propose(flags.title, flags.body ?: text_without_mark(buf_text(&body)), &err);
    if (result < 0)
        return say_error(&err, result == -EINVAL ? EXIT_USAGE : EXIT_REFUSED);
    say("proposed; a person outside decides whether to ship the work");
    return 0;
}
