/* `cordon trust`: showing and pinning a project's policy. */
#include "cli/policy_scope.h"
#include "cli/verbs.h"
#include "host/config/project_policy.h"
#include "host/git/git.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

struct trust_flags {
    bool revoke;
    bool list;
};

static const struct option_spec options[] = {
    { "revoke", OPTION_FLAG, offsetof(struct trust_flags, revoke), NULL,
      "forget the pin, and so the file's grants" },
    { "list", OPTION_FLAG, offsetof(struct trust_flags, list), NULL, "list every pinned file" },
    { 0 },
};

/* Every character that could hide a line is escaped, except the CR that Windows puts before LF. */
static int make_readable(const struct buf *content, struct buf *shown)
{
    AUTO_BUF struct buf text = { 0 };
    TRY(buf_add(&text, buf_text(content), content->len));
    TRY(text_decode(&text));
    for (const char *at = buf_text(&text), *end = at + text.len; at < end;) {
        const char *line_end = memchr(at, '\n', (size_t)(end - at)) ?: end;
        bool has_cr = line_end > at && line_end < end && line_end[-1] == '\r';
        text_escape(shown, at, (size_t)(line_end - at) - has_cr, ESCAPE_LINES);
        buf_add_text(shown, "\n");
        at = line_end + 1;
    }
    return shown->failed;
}

static int write_readable(int dir, const char *name, const struct buf *content)
{
    AUTO_BUF struct buf shown = { 0 };
    TRY(make_readable(content, &shown));
    return file_replace(dir, name, buf_text(&shown), shown.len, SURVIVES_KILL);
}

/* Appends the hunks of a patch. Git compares the two texts in a folder of their own. */
static int compare(const struct call *call, const struct buf *before, const struct buf *now,
                   struct buf *hunks, struct error *err)
{
    AUTO_FREE char *folder = text_format("%s/comparing-%d", call->state.path, (int)getpid());
    AUTO_CLOSE int dir =
        folder ? state_folder(&call->state, path_name(folder), err) : fail_memory(err);
    TRY(dir);
    const struct git git = {
        GIT_CONFINED, "/dev/null", folder, { folder }, .uid = box_choose_uid()
    };
    AUTO_BUF struct buf patch = { 0 };
    int result = write_readable(dir, "before", before) ?: write_readable(dir, "now", now);
    if (result < 0)
        fail(err, result, "cannot write in %s: %m", folder);
    else
        result = git_capture(&git, GIT_ARGUMENTS("diff", "--no-index", "--text", "before", "now"),
                             -1, 1, &patch, err);
    tree_remove(call->state.fd, path_name(folder));
    TRY(result);
    const char *first = strstr(buf_text(&patch), "\n@@");
    return first && buf_add_text(hunks, first + 1) < 0 ? fail_memory(err) : 0;
}

static int print_content(const struct call *call, const char *path, const struct buf *content,
                         const struct pin *pin, struct error *err)
{
    AUTO_BUF struct buf shown = { 0 };
    AUTO_BUF struct buf changes = { 0 };
    if (make_readable(content, &shown) < 0)
        return fail_memory(err);
    if (pin->has_text && !pin_matches(pin, content))
        TRY(compare(call, &pin->text, content, &changes, err));
    if (call->json) {
        AUTO_JSON *report = json_pack("{so ss ss?}", "file", json_lossy(path), "content",
                                      buf_text(&shown), "changes", changes.data);
        return json_print(report, err);
    }
    if (changes.len > 0)
        buf_printf(&shown, "%sChanged since you trusted it:\n%s", shown.len ? "\n" : "",
                   changes.data);
    if (shown.failed || fputs(buf_text(&shown), stdout) < 0 || fflush(stdout) != 0)
        return fail(err, -errno, "cannot show %s, so it is not trusted: %m", path);
    return 0;
}

/* The file is read once, so what is checked, shown and pinned is the same. */
static int pin(const struct call *call, const char *path, struct error *err)
{
    AUTO(pin_free) struct pin earlier = { 0 };
    AUTO_BUF struct buf content = { 0 };
    int pinned = pin_read(&call->state, call->workspace, &earlier, err);
    if (pinned < 0 && pinned != -EBADMSG)
        return pinned;
    earlier.has_text &= pinned == 0;
    int result = project_policy_read(path, &content, err);
    bool has_gone = result == -ENOENT;
    if (has_gone && pinned == 0 && !earlier.sha256[0]) {
        say("there is no %s; `cordon init` writes one", path);
        return EXIT_REFUSED;
    }
    if (!has_gone && (result < 0 || policy_scope_try(call, path, &content, 0, err) < 0))
        return say_error(err, EXIT_USAGE);
    TRY(print_content(call, path, &content, &earlier, err));
    TRY(has_gone ? trust_revoke(&call->state, call->workspace, err)
                 : trust_pin(&call->state, call->workspace, &content, err));
    say(has_gone ? "%s has gone, and its restrictions no longer hold"
                 : "trusted %s until it changes; `cordon trust --revoke` takes that back",
        path);
    return 0;
}

static const char *state_of(const struct state *state, const char *workspace, const char *path)
{
    AUTO(pin_free) struct pin pin = { 0 };
    AUTO_BUF struct buf content = { 0 };
    struct error unused;
    if (pin_read(state, workspace, &pin, &unused) < 0)
        return "damaged";
    int result = project_policy_read(path, &content, &unused);
    return result == -ENOENT                            ? "gone"
           : result == 0 && pin_matches(&pin, &content) ? "trusted"
                                                        : "changed";
}

static int list(const struct call *call, struct error *err)
{
    AUTO_STRLIST struct strlist workspaces = { 0 };
    AUTO_JSON *pins = json_array();
    AUTO_BUF struct buf lines = { 0 };
    TRY(trust_list(&call->state, &workspaces, err));
    for (size_t i = 0; i < workspaces.count; i++) {
        const char *workspace = workspaces.items[i];
        AUTO_FREE char *path = path_join(workspace, PROJECT_POLICY);
        const char *state = path ? state_of(&call->state, workspace, path) : NULL;
        if (!path || json_array_append_new(pins, json_pack("{ss ss ss}", "workspace", workspace,
                                                           "file", path, "state", state)) < 0)
            return fail_memory(err);
        buf_printf(&lines, "%-7s  ", state);
        text_escape(&lines, path, strlen(path), ESCAPE_LINE);
        buf_add_text(&lines, "\n");
    }
    if (call->json)
        return json_print(pins, err);
    fputs(buf_text(&lines), stdout);
    return lines.failed ? fail_memory(err) : 0;
}

static int unpin(const struct call *call, const char *path, struct error *err)
{
    int was_pinned = trust_revoke(&call->state, call->workspace, err);
    TRY(was_pinned);
    say(was_pinned ? "%s is no longer trusted; new boxes get only its restrictions"
                   : "%s was not trusted",
        path);
    AUTO_JSON *report = json_pack("{so sb}", "file", json_lossy(path), "revoked", was_pinned);
    return call->json ? json_print(report, err) : 0;
}

static int trust(struct call *call, struct error *err)
{
    const struct trust_flags *flags = call->flags;
    if (flags->list && flags->revoke) {
        fail(err, -EINVAL, "give --list or --revoke, not both");
        return say_error(err, EXIT_USAGE);
    }
    if (flags->list)
        return list(call, err);
    AUTO_FREE char *path = path_join(call->workspace, PROJECT_POLICY);
    if (!path)
        return fail_memory(err);
    return (flags->revoke ? unpin : pin)(call, path, err);
}

int verb_trust(char **argv)
{
    struct trust_flags flags = { 0 };
    struct call call = { trust, NEEDS_WORKSPACE, &flags };
    const struct usage usage = {
        .synopsis = "cordon trust [--revoke | --list]",
        .summary =
            "Print the project's " PROJECT_POLICY " and pin it. Until then it only restricts.",
        .groups = { { options, &flags }, { policy_scope_options, &call } },
    };
    return call_perform(&call, &usage, argv);
}
