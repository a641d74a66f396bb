#include "store/trust.h"

#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "cli/policy_scope.h"
#include "cli/verbs.h"
#include "store/policy_sources.h"

static const struct option_spec options[] = {
    { "revoke", OPTION_FLAG, 0, NULL, "stop using the project's policy" },
    { 0 },
};

/* Every character that could hide a line is escaped. Only what Windows adds is dropped: a byte
 * order mark, the CR before each LF, and the zero bytes of UTF-16. */
static int make_readable(const struct buf *content, struct buf *shown)
{
    static const char *const marks[] = { "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff" };
    AUTO_BUF struct buf plain = { 0 };
    for (size_t i = 0; i < content->len; i++) {
        if (content->data[i] == '\n' && plain.len > 0 && plain.data[plain.len - 1] == '\r')
            plain.data[plain.len - 1] = '\n';
        else if (content->data[i])
            buf_add(&plain, &content->data[i], 1);
    }
    const char *text = buf_text(&plain);
    for (size_t i = 0; i < COUNT(marks); i++)
        if (text_after(buf_text(&plain), marks[i]))
            text += strlen(marks[i]);
    text_escape(shown, text, strlen(text), ESCAPE_LINES);
    if (text[0] && !text_ends_with(text, "\n"))
        buf_add_text(shown, "\n");
    return plain.failed ? plain.failed : shown->failed;
}

static int print_content(struct policy_scope *scope, const char *path, const struct buf *content)
{
    AUTO_BUF struct buf shown = { 0 };
    if (make_readable(content, &shown) < 0)
        return fail_memory(&scope->err);
    if (scope->json) {
        AUTO_JSON *report =
            json_pack("{so ss}", "file", json_lossy(path), "content", buf_text(&shown));
        return json_print(report, &scope->err);
    }
    if (fputs(buf_text(&shown), stdout) < 0 || fflush(stdout) != 0)
        return fail(&scope->err, -errno, "cannot show %s, so it is not trusted: %m", path);
    return 0;
}

/* The file is read once, so what is checked, shown and pinned is the same. */
static int pin(struct policy_scope *scope, const char *path)
{
    struct error *err = &scope->err;
    AUTO_BUF struct buf content = { 0 };
    int result = project_policy_read(path, &content, err);
    if (result == -ENOENT) {
        say("there is no %s; `cordon init` writes one", path);
        return EXIT_REFUSED;
    }
    if (result < 0 || policy_try(&scope->state, scope->workspace, path, &content, 0, err) < 0)
        return say_error(err, EXIT_USAGE);
    if (print_content(scope, path, &content) < 0 ||
        trust_pin(&scope->state, scope->workspace, &content, err) < 0)
        return say_error(err, EXIT_REFUSED);
    say("trusted %s until it changes; `cordon trust --revoke` takes that back", path);
    return 0;
}

static int unpin(struct policy_scope *scope, const char *path)
{
    int was_pinned = trust_revoke(&scope->state, scope->workspace, &scope->err);
    if (was_pinned < 0)
        return say_error(&scope->err, EXIT_REFUSED);
    say(was_pinned ? "%s is no longer trusted; new boxes ignore it" : "%s was not trusted", path);
    AUTO_JSON *report = json_pack("{so sb}", "file", json_lossy(path), "revoked", was_pinned);
    return scope->json && json_print(report, &scope->err) < 0 ? say_error(&scope->err, EXIT_REFUSED)
                                                              : 0;
}

int verb_trust(char **argv)
{
    AUTO_SCOPE(scope);
    bool revoke = false;
    const struct usage usage = {
        .synopsis = "cordon trust [--revoke]",
        .summary = "Print the project's " PROJECT_POLICY " and pin it. Until then it is ignored.",
        .groups = { { options, &revoke }, { policy_scope_options, &scope } },
    };
    if (policy_scope_open(&scope, &usage, argv) < 0)
        return say_error(&scope.err, EXIT_USAGE);
    AUTO_FREE char *path = path_join(scope.workspace, PROJECT_POLICY);
    if (!path) {
        fail_memory(&scope.err);
        return say_error(&scope.err, EXIT_REFUSED);
    }
    return revoke ? unpin(&scope, path) : pin(&scope, path);
}
