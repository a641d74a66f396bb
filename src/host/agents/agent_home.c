/* Filling a new box's HOME with an agent's settings and the user's files, as its profile says. */
#include "host/agents/agent.h"
#include "host/agents/template.h"
#include "lib/base/copy.h"
#include "lib/base/fd.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/policy/credentials.h"

#include <sys/stat.h>

#define COPY_DEPTH_MAX 8
#define COPY_FILES_MAX 2000
#define COPY_BYTES_MAX (32 * MIB)
#define OLD_SUFFIX ".old"

struct home_setup {
    const struct state *state;
    const struct box *box;
    const json_t *servers;
    const struct agent_setup *stored; /* at a restart: what the box had before */
    bool has_new_servers;
    int home; /* the box's */
    size_t files, bytes;
    struct error *err;
};

static int make_parents(const struct home_setup *setup, const char *path)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *front = strndup(path, (size_t)(slash - path));
        AUTO_CLOSE int folder = front ? make_folders_beneath(setup->home, front, 0700) : -ENOMEM;
        TRY(folder);
        TRY(chown_if_root(folder, "", setup->box->uid));
    }
    return 0;
}

static int put_file(const struct home_setup *setup, const char *path, const struct buf *content,
                    mode_t mode)
{
    int result = make_parents(setup, path);
    AUTO_CLOSE int fd =
        result < 0 ? result : create_beneath(setup->home, path, O_WRONLY | O_TRUNC, mode);
    result = fd < 0 ? fd : fd_write_all(fd, buf_text(content), content->len);
    if (result >= 0)
        result = chown_if_root(fd, "", setup->box->uid);
    return result < 0 ? fail(setup->err, result, "cannot write ~/%s in the box: %m", path) : 0;
}

/* The user's files are optional, so a file that cannot be copied only causes a warning. */
static int skip_file(const char *path, const char *why)
{
    say("~/%s is not brought into the box: %s", path, why);
    return 0;
}

/* Reads ~/PATH on the host. False if it is not a regular file, or cannot be read. */
static bool read_users_file(const struct home_setup *setup, const char *path, struct buf *content)
{
    AUTO_FREE char *source = path_join(setup->state->home, path);
    struct stat status;
    if (!source || stat(source, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    int result = file_read(AT_FDCWD, source, content);
    return result >= 0 || skip_file(path, strerror(-result));
}

static int copy_users_path(struct home_setup *setup, const char *path, int depth);

static int copy_folder(struct home_setup *setup, const char *path, const char *source, int depth)
{
    AUTO_STRLIST struct strlist names = { 0 };
    AUTO_CLOSE int folder = open(source, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (depth == COPY_DEPTH_MAX || folder < 0 || folder_list(folder, &names) < 0)
        return skip_file(path, "it is too deep, or cannot be listed");
    for (size_t i = 0; i < names.count && setup->files <= COPY_FILES_MAX; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        if (!child)
            return fail_memory(setup->err);
        /* Dot files here are a repository's metadata, or a script's credentials. */
        if (names.items[i][0] != '.')
            TRY(copy_users_path(setup, child, depth + 1));
    }
    return 0;
}

/* A path that a profile names (DEPTH 0) may be any link, because dot file managers make such links.
 * A link below it may come from someone else's skill, so it is followed only to instructions. */
static bool may_follow(const char *source, int depth)
{
    struct stat status;
    if (depth == 0 || (lstat(source, &status) == 0 && !S_ISLNK(status.st_mode)))
        return true;
    AUTO_FREE char *real = realpath(source, NULL);
    AUTO_FREE char *skill = real ? path_join(real, "SKILL.md") : NULL;
    return skill && (text_ends_with(real, ".md") || access(skill, F_OK) == 0);
}

static int copy_users_path(struct home_setup *setup, const char *path, int depth)
{
    AUTO_FREE char *source = path_join(setup->state->home, path);
    if (!source)
        return fail_memory(setup->err);
    struct stat status;
    if (setup->files > COPY_FILES_MAX || stat(source, &status) < 0)
        return 0;
    if (!may_follow(source, depth))
        return skip_file(path, "it is a link to something other than instructions");
    if (++setup->files > COPY_FILES_MAX)
        return skip_file(path, "there are too many files, and the rest stay out too");
    if (S_ISDIR(status.st_mode))
        return copy_folder(setup, path, source, depth);
    if ((size_t)status.st_size > COPY_BYTES_MAX - setup->bytes)
        return skip_file(path, "it is too large");
    setup->bytes += (size_t)status.st_size;
    AUTO_BUF struct buf content = { 0 };
    if (!read_users_file(setup, path, &content))
        return 0;
    /* A file that the profile names directly is copied without this check. */
    const struct credential *row = depth > 0 ? credential_named(path, false, false) : NULL;
    AUTO_BUF struct buf unused = { 0 };
    if (row && credential_classify(row, &content, &unused) != SECRECY_NONE)
        return skip_file(path, "it may hold a credential");
    return put_file(setup, path, &content, 0600 | (status.st_mode & S_IXUSR));
}

/* KEY may lead into nested objects: "permissions.deny". */
static int keep_setting(const json_t *from, json_t *to, const char *key)
{
    size_t len = strcspn(key, ".");
    json_t *value = json_object_getn(from, key, len);
    if (!value || !key[len])
        return value ? json_object_set(to, key, value) : 0;
    if (!json_object_getn(to, key, len))
        TRY(json_object_setn_new(to, key, len, json_object()));
    return keep_setting(value, json_object_getn(to, key, len), key + len + 1);
}

/* TEXT may hold several objects, since each line for a server is one. */
static int merge_objects(const struct home_setup *setup, const char *path, const char *text,
                         json_t *merged)
{
    for (json_error_t parsed; *(text += strspn(text, " \t\r\n")); text += parsed.position) {
        AUTO_JSON *object = json_loads(text, JSON_DISABLE_EOF_CHECK, &parsed);
        if (!json_is_object(object))
            return fail(setup->err, -EINVAL,
                        "the profile's text for ~/%s is not a JSON object; mend it", path);
        if (json_object_update_recursive(merged, object) < 0)
            return fail_memory(setup->err);
    }
    return 0;
}

static int merge_json(const struct home_setup *setup, const struct home_file *file, const char *own,
                      const char *text, struct buf *out)
{
    json_error_t fault;
    AUTO_JSON *theirs = json_loads(own, 0, &fault), *merged = json_object();
    if (!theirs)
        skip_file(file->path, fault.text);
    for (size_t i = 0; i < file->keep.count; i++)
        if (keep_setting(theirs, merged, file->keep.items[i]) < 0)
            return fail_memory(setup->err);
    TRY(merge_objects(setup, file->path, text, merged));
    return json_append_to(out, merged) < 0 ? fail_memory(setup->err) : 0;
}

/* The length of the TOML string at VALUE, or 0 if there is none. It opens with QUOTES quotes. */
static size_t toml_string_length(const char *value, size_t quotes)
{
    if (!*value || !strchr("\"'", *value))
        return 0;
    for (const char *at = value + quotes; *at && (quotes > 1 || *at != '\n'); at++) {
        if (strncmp(at, value, quotes) == 0)
            return (size_t)(at - value) + strspn(at, (const char[]){ *value, '\0' });
        at += *value == '"' && at[0] == '\\' && at[1];
    }
    return 0;
}

/* Where TEXT sets KEY to the briefing, puts the user's string VALUE behind it, in the user's kind
 * of quotes. False if TEXT does not. */
static bool join_briefing(struct buf *text, const char *key, const char *value)
{
    AUTO_FREE char *line = text_format("%s = \"%s\"", key, template_briefing);
    const char *place = line ? strstr(buf_text(text), line) : NULL;
    text->failed = line ? text->failed : -ENOMEM;
    size_t quotes = text_after(value, "\"\"\"") || text_after(value, "'''") ? 3 : 1;
    size_t len = toml_string_length(value, quotes);
    if (!place || len == 0)
        return place;
    struct buf joined = { 0 };
    buf_printf(&joined, "%.*s%s = %.*s%s %.*s%s", (int)(place - text->data), text->data, key,
               (int)quotes, value, template_briefing, (int)(len - quotes), value + quotes,
               place + strlen(line));
    buf_free(text);
    *text = joined;
    return true;
}

/* Reads up to the first table or multi-line string. Such a string is kept only with the briefing.
 */
static int merge_toml(const struct home_setup *setup, const struct home_file *file, const char *own,
                      const char *text, struct buf *out)
{
    AUTO_BUF struct buf ours = { 0 };
    buf_add_text(&ours, text);
    bool is_last = false;
    for (size_t len; !is_last && *(own += strspn(own, " \t\r\n")) && *own != '['; own += len) {
        len = strcspn(own, "\r\n");
        is_last = memmem(own, len, "\"\"\"", 3) || memmem(own, len, "'''", 3);
        for (size_t i = 0; i < file->keep.count; i++) {
            const char *rest = text_after(own, file->keep.items[i]) ?: "";
            rest = text_after(rest + strspn(rest, " \t"), "=");
            if (rest && !join_briefing(&ours, file->keep.items[i], rest + strspn(rest, " \t")) &&
                !is_last && !strchr("[{", own[len - 1]))
                buf_printf(out, "%.*s\n", (int)len, own);
        }
    }
    return ours.failed || buf_add_text(out, buf_text(&ours)) < 0 ? fail_memory(setup->err) : 0;
}

static int write_settings(const struct home_setup *setup, const struct home_file *file)
{
    AUTO_BUF struct buf text = { 0 }, own = { 0 }, merged = { 0 };
    const struct template_values values = { setup->state, setup->box, setup->servers };
    if (template_expand(&values, file->text, &text) < 0)
        return fail_memory(setup->err);
    bool is_json = text_ends_with(file->path, ".json");
    bool has_own = file->keep.count > 0 && read_users_file(setup, file->path, &own) &&
                   text_decode(&own) >= 0 && own.len > 0;
    bool has_servers = json_array_size(setup->servers) > 0 && template_has_servers(file->text);
    if (!has_own && !(is_json && has_servers))
        return file->text ? put_file(setup, file->path, &text, 0600) : 0;
    TRY((is_json ? merge_json : merge_toml)(setup, file, has_own ? own.data : "{}", buf_text(&text),
                                            &merged));
    return put_file(setup, file->path, &merged, 0600);
}

static int fill_path(struct home_setup *setup, const struct home_file *file)
{
    AUTO_FREE char *source = path_join(setup->state->home, file->path);
    if (!source)
        return fail_memory(setup->err);
    bool copies = file->copy && access(source, F_OK) == 0;
    return copies ? copy_users_path(setup, file->path, 0) : write_settings(setup, file);
}

/* Renames PATH to PATH.old. That name goes first, because a rename does nothing if both names are
 * links to one file. */
static int move_aside(int home, const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    AUTO_FREE char *parent = strndup(path, (size_t)(name - path));
    AUTO_FREE char *aside = text_format("%s" OLD_SUFFIX, name);
    AUTO_CLOSE int folder =
        parent && aside ? open_beneath(home, parent, O_PATH | O_DIRECTORY) : -ENOMEM;
    TRY(folder);
    if (unlinkat(folder, aside, 0) < 0 && errno != ENOENT)
        return last_errno();
    return renameat(folder, name, folder, aside) < 0 ? last_errno() : 0;
}

/* What a box left in its HOME is hostile, so the old file is moved aside, and is never opened. */
static int renew_path(struct home_setup *setup, const struct home_file *file, const char *why)
{
    int result = move_aside(setup->home, file->path);
    if (result < 0 && result != -ENOENT)
        return fail(setup->err, result,
                    "%s, but Cordon cannot move ~/%s aside in the box: %m; start it with the "
                    "policy that it last had, or start a new box",
                    why, file->path);
    if (result == 0)
        say("%s, so ~/%s is written afresh; the box's own is now ~/%s" OLD_SUFFIX, why, file->path,
            file->path);
    return fill_path(setup, file);
}

static bool lists_path(const struct agent_setup *agent, const char *path)
{
    for (size_t i = 0; i < agent->home_count; i++)
        if (text_equal(agent->home[i].path, path))
            return true;
    return false;
}

/* An agent needs a new profile's settings. A copy of the user's files never replaces the box's. */
static int update_path(struct home_setup *setup, const struct home_file *file)
{
    if (lists_path(setup->stored, file->path))
        return setup->has_new_servers && template_has_servers(file->text)
                   ? renew_path(setup, file, "the MCP servers have changed")
                   : 0;
    if (file->text)
        return renew_path(setup, file, "the box has a new profile");
    AUTO_CLOSE int own = open_beneath(setup->home, file->path, O_PATH);
    return own == -ENOENT ? fill_path(setup, file) : 0;
}

/* Calls WRITE_PATH for each of the profile's paths, and records the servers that they now list. The
 * stored policy cannot tell that, because it is not updated by a start that fails. */
static int write_home(struct home_setup *setup, const struct agent_setup *agent,
                      int (*write_path)(struct home_setup *, const struct home_file *))
{
    if (agent->home_count == 0)
        return 0;
    if (!setup->servers)
        return fail_memory(setup->err);
    AUTO_CLOSE int home = box_own_folder(setup->box, HOME_FOLDER, setup->err);
    TRY(home);
    setup->home = home;
    for (size_t i = 0; i < agent->home_count; i++)
        TRY(write_path(setup, &agent->home[i]));
    if (json_array_size(setup->servers) > 0)
        return json_write_file(setup->box->fd, MCP_SERVERS_FILE, setup->servers, SURVIVES_KILL,
                               setup->err);
    unlinkat(setup->box->fd, MCP_SERVERS_FILE, 0);
    return 0;
}

int agent_fill_home(const struct state *state, const struct box *box, const struct policy *policy,
                    struct error *err)
{
    AUTO_JSON *servers = template_servers(box, policy);
    struct home_setup setup = { state, box, servers, .err = err };
    return write_home(&setup, &policy->agent, fill_path);
}

int agent_update_home(const struct state *state, const struct box *box, const struct policy *stored,
                      const struct policy *policy, struct error *err)
{
    AUTO_JSON *servers = template_servers(box, policy), *written = NULL;
    int result = json_read_file(box->fd, MCP_SERVERS_FILE, &written, NULL);
    bool is_same = result == -ENOENT ? policy->mcp_entry_count == 0 : json_equal(servers, written);
    struct home_setup setup = { state, box, servers, &stored->agent, !is_same, .err = err };
    return write_home(&setup, &policy->agent, update_path);
}
