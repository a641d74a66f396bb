#include "host/agents/agent.h"
#include "host/vault/vault.h"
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
#define PLACEHOLDER_TAIL 20

struct seeding {
    const struct state *state;
    const struct box *box;
    int home; /* the box's */
    size_t files, bytes;
    struct error *err;
};

static int give_to_box(const struct seeding *seeding, int fd)
{
    uid_t uid = seeding->box->uid;
    return uid == geteuid() || fchownat(fd, "", uid, uid, AT_EMPTY_PATH) == 0 ? 0 : last_errno();
}

static int make_parents(const struct seeding *seeding, const char *path)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *front = strndup(path, (size_t)(slash - path));
        AUTO_CLOSE int folder = front ? make_folders_beneath(seeding->home, front, 0700) : -ENOMEM;
        TRY(folder);
        TRY(give_to_box(seeding, folder));
    }
    return 0;
}

static int put_file(const struct seeding *seeding, const char *path, const struct buf *content,
                    mode_t mode)
{
    int result = make_parents(seeding, path);
    AUTO_CLOSE int fd =
        result < 0 ? result : create_beneath(seeding->home, path, O_WRONLY | O_TRUNC, mode);
    result = fd < 0 ? fd : fd_write_all(fd, buf_text(content), content->len);
    if (result >= 0)
        result = give_to_box(seeding, fd);
    return result < 0 ? fail(seeding->err, result, "cannot write ~/%s in the box: %m", path) : 0;
}

/* The user's files are a comfort, so a box starts without one that cannot be brought. */
static int leave_out(const char *path, const char *why)
{
    say("~/%s is not brought into the box: %s", path, why);
    return 0;
}

/* Gives true if the user has such a plain file, and it was read. */
static bool read_own(const struct seeding *seeding, const char *path, struct buf *content)
{
    AUTO_FREE char *source = path_join(seeding->state->home, path);
    struct stat status;
    if (!source || stat(source, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    int result = file_read(AT_FDCWD, source, content);
    return result >= 0 || leave_out(path, strerror(-result));
}

static int copy_own(struct seeding *seeding, const char *path, int depth);

static int copy_folder(struct seeding *seeding, const char *path, const char *source, int depth)
{
    AUTO_STRLIST struct strlist names = { 0 };
    AUTO_CLOSE int folder = open(source, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (depth == COPY_DEPTH_MAX || folder < 0 || folder_list(folder, &names) < 0)
        return leave_out(path, "it is too deep, or cannot be listed");
    for (size_t i = 0; i < names.count && seeding->files <= COPY_FILES_MAX; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        if (!child)
            return fail_memory(seeding->err);
        /* Dot files here are a repository's metadata, or a script's credentials. */
        if (names.items[i][0] != '.')
            TRY(copy_own(seeding, child, depth + 1));
    }
    return 0;
}

/* What a profile names may be any link, as managers of dot files make. Links below it may have come
 * with someone else's skill, so they are followed only to instructions. */
static bool may_follow(const char *source, int depth)
{
    struct stat status;
    if (depth == 0 || (lstat(source, &status) == 0 && !S_ISLNK(status.st_mode)))
        return true;
    AUTO_FREE char *real = realpath(source, NULL);
    AUTO_FREE char *skill = real ? path_join(real, "SKILL.md") : NULL;
    return skill && (text_ends_with(real, ".md") || access(skill, F_OK) == 0);
}

static int copy_own(struct seeding *seeding, const char *path, int depth)
{
    AUTO_FREE char *source = path_join(seeding->state->home, path);
    if (!source)
        return fail_memory(seeding->err);
    struct stat status;
    if (seeding->files > COPY_FILES_MAX || stat(source, &status) < 0)
        return 0;
    if (!may_follow(source, depth))
        return leave_out(path, "it is a link to something other than instructions");
    if (++seeding->files > COPY_FILES_MAX)
        return leave_out(path, "there are too many files, and the rest stay out too");
    if (S_ISDIR(status.st_mode))
        return copy_folder(seeding, path, source, depth);
    if ((size_t)status.st_size > COPY_BYTES_MAX - seeding->bytes)
        return leave_out(path, "it is too large");
    seeding->bytes += (size_t)status.st_size;
    AUTO_BUF struct buf content = { 0 };
    if (!read_own(seeding, path, &content))
        return 0;
    /* What the profile itself names is wanted as it is. */
    const struct credential *row = depth > 0 ? credential_named(path, false, false) : NULL;
    AUTO_BUF struct buf unused = { 0 };
    if (row && credential_judge(row, &content, &unused) != SECRECY_NONE)
        return leave_out(path, "it may hold a credential");
    return put_file(seeding, path, &content, 0600 | (status.st_mode & S_IXUSR));
}

/* As it must stand between double quotes, in JSON and TOML alike. */
static void add_quotable(struct buf *out, const char *text)
{
    AUTO_JSON *string = json_lossy(text);
    AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    if (quoted)
        buf_add(out, quoted + 1, strlen(quoted) - 2);
    else
        out->failed = -ENOMEM;
}

/* As a JSON value. If the vault cannot be read, fetching the secret says so. */
static void add_account(const struct seeding *seeding, const char *secret, struct buf *out)
{
    AUTO_BUF struct buf account = { 0 };
    bool known = vault_account(seeding->state, secret, &account, NULL) == 0 && account.len > 0;
    AUTO_JSON *value = json_lossy(known ? account.data : NULL);
    if (!value || json_append_to(out, value) < 0)
        out->failed = -ENOMEM;
}

static bool add_variable(const struct seeding *seeding, const char *name, struct buf *out)
{
    const char *whole = text_after(name, "placeholder."), *tail = text_after(name, "tail.");
    if (whole || tail) {
        struct placeholder placeholder = box_placeholder(seeding->box, whole ? whole : tail);
        size_t skipped = tail ? strlen(placeholder.text) - PLACEHOLDER_TAIL : 0;
        buf_add_text(out, placeholder.text + skipped);
    } else if (text_after(name, "account.")) {
        add_account(seeding, text_after(name, "account."), out);
    } else if (text_equal(name, "workspace")) {
        add_quotable(out, box_inner_path(seeding->box));
    } else {
        return false;
    }
    return true;
}

/* A ${...} that is none of ours stays, as the agent may know it. */
static int expand(const struct seeding *seeding, const char *text, struct buf *out)
{
    while (text && *text) {
        const char *end = text_after(text, "${") ? strchr(text, '}') : NULL;
        AUTO_FREE char *name = end ? strndup(text + 2, (size_t)(end - text) - 2) : NULL;
        if (end && !name)
            return -ENOMEM;
        if (name && add_variable(seeding, name, out))
            text = end + 1;
        else
            buf_add(out, text++, 1);
    }
    return out->failed;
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

static int join_json(const struct seeding *seeding, const struct home_file *file, const char *own,
                     const char *text, struct buf *out)
{
    json_error_t fault;
    AUTO_JSON *theirs = json_loads(own, 0, &fault), *joined = json_object();
    if (!theirs)
        leave_out(file->path, fault.text);
    AUTO_JSON *ours = json_loads(text[0] ? text : "{}", 0, &fault);
    if (!json_is_object(ours))
        return fail(seeding->err, -EINVAL,
                    "the profile's text for ~/%s is not a JSON object; mend it", file->path);
    int failed = 0;
    for (size_t i = 0; i < file->keep.count; i++)
        failed |= keep_setting(theirs, joined, file->keep.items[i]);
    if (failed || json_object_update_recursive(joined, ours) < 0 || json_append_to(out, joined) < 0)
        return fail_memory(seeding->err);
    return 0;
}

/* Only settings of one line, above the first table and any long string, are recognised. */
static int join_toml(const struct seeding *seeding, const struct home_file *file, const char *own,
                     const char *text, struct buf *out)
{
    for (size_t len; *(own += strspn(own, " \t\r\n")) && *own != '['; own += len) {
        len = strcspn(own, "\r\n");
        if (memmem(own, len, "\"\"\"", 3) || memmem(own, len, "'''", 3))
            break;
        for (size_t i = 0; i < file->keep.count; i++) {
            const char *rest = text_after(own, file->keep.items[i]);
            if (rest && rest[strspn(rest, " \t")] == '=' && !strchr("[{", own[len - 1]))
                buf_printf(out, "%.*s\n", (int)len, own);
        }
    }
    return buf_add_text(out, text) < 0 ? fail_memory(seeding->err) : 0;
}

static int write_settings(const struct seeding *seeding, const struct home_file *file)
{
    AUTO_BUF struct buf text = { 0 }, own = { 0 }, joined = { 0 };
    if (expand(seeding, file->text, &text) < 0)
        return fail_memory(seeding->err);
    if (file->keep.count == 0 || !read_own(seeding, file->path, &own) || text_decode(&own) < 0 ||
        own.len == 0)
        return file->text ? put_file(seeding, file->path, &text, 0600) : 0;
    TRY((text_ends_with(file->path, ".json") ? join_json : join_toml)(seeding, file, own.data,
                                                                      buf_text(&text), &joined));
    return put_file(seeding, file->path, &joined, 0600);
}

int agent_seed_home(const struct state *state, const struct box *box, const struct policy *policy,
                    struct error *err)
{
    if (policy->agent.home_count == 0)
        return 0;
    AUTO_CLOSE int home = box_own_folder(box, HOME_FOLDER, err);
    TRY(home);
    struct seeding seeding = { state, box, home, .err = err };
    for (size_t i = 0; i < policy->agent.home_count; i++) {
        const struct home_file *file = &policy->agent.home[i];
        AUTO_FREE char *source = path_join(state->home, file->path);
        if (!source)
            return fail_memory(err);
        bool copies = file->copy && access(source, F_OK) == 0;
        TRY(copies ? copy_own(&seeding, file->path, 0) : write_settings(&seeding, file));
    }
    return 0;
}
