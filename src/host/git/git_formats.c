#include "host/git/git_formats.h"

#include "host/git/git.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <sodium.h>
#include <stdio.h>

#define MODE_WIDTH strlen("100644 ")

struct object_id object_id_in(const char *text)
{
    struct object_id id;
    snprintf(id.text, sizeof id.text, "%.*s", (int)git_id_length(text), text);
    return id;
}

struct object_id version_id(const struct version *version)
{
    struct object_id id = { "" };
    if (version->size <= HASH_BYTES)
        sodium_bin2hex(id.text, sizeof id.text, version->hash, version->size);
    return id;
}

bool version_set_id(struct version *version, const char *id)
{
    size_t len = git_id_length(id);
    version->size = len / 2;
    return len && sodium_hex2bin(version->hash, HASH_BYTES, id, len, NULL, NULL, NULL) == 0;
}

char *git_branch_in(const struct buf *head)
{
    const char *name = text_after(buf_text(head), "ref: ") ?: "";
    return strndup(name, strcspn(name, "\r\n"));
}

int git_parse_ref(const char *line, struct changes *refs)
{
    struct version id = { MODE_GITLINK };
    const char *name = text_after(line + git_id_length(line), " ");
    if (!name || !version_set_id(&id, line))
        return 0;
    AUTO_FREE char *own = strndup(name, strcspn(name, "\n"));
    return own && changes_add(refs, own, NULL, &id) ? 0 : -ENOMEM;
}

/* A line that starts with "^" belongs to the ref before it. */
int git_drop_packed_refs(const char *old, const struct changes *removed, struct buf *out)
{
    bool is_removed = false;
    for (const char *line = old; *line; line = git_next_line(line)) {
        AUTO_CHANGES struct changes ref = { 0 };
        TRY(git_parse_ref(line, &ref));
        if (line[0] != '^')
            is_removed = ref.count > 0 && changes_find(removed, ref.items[0].path);
        if (!is_removed)
            buf_add(out, line, (size_t)(git_next_line(line) - line));
    }
    return out->failed;
}

int git_put_import_header(const char *commit, struct buf *out)
{
    const char *line = commit;
    for (; *line && *line != '\n'; line = git_next_line(line))
        if (text_after(line, "author ") || text_after(line, "committer ") ||
            text_after(line, "encoding "))
            buf_printf(out, "%.*s\n", (int)strcspn(line, "\n"), line);
    const char *message = git_next_line(line);
    return buf_printf(out, "data %zu\n%s\n", strlen(message), message);
}

static bool parse_version(const char *mode, const char *id, struct version *version)
{
    *version = (struct version){ .mode = (uint32_t)strtoul(mode, NULL, 8) };
    version->mode = version_git_mode(version);
    return (!version->mode || version_has_content(version) || version->mode == MODE_GITLINK) &&
           version_set_id(version, id);
}

/* "TAG MODE ID STAGE\tPATH". TAG is S for skip-worktree, and lower case for assume-unchanged. */
bool git_parse_index_entry(const char *field, struct change *entry)
{
    const char *tab = strchr(field, '\t'), *mode = field + 2;
    if (!tab || tab < mode + MODE_WIDTH)
        return false;
    entry->path = (char *)tab + 1;
    entry->flags = field[0] == 'S' || islower((unsigned char)field[0]) ? INDEX_MAY_BE_ABSENT : 0;
    return parse_version(mode, mode + MODE_WIDTH, &entry->after) && entry->after.mode;
}

/* "MODE TYPE ID\tPATH" */
int git_parse_tree(const struct buf *listing, struct changes *list)
{
    for (const char *field = NULL; (field = git_next_field(listing, field));) {
        const char *tab = strchr(field, '\t');
        const char *space = tab ? memrchr(field, ' ', (size_t)(tab - field)) : NULL;
        struct version version;
        if (!space || !parse_version(field, space + 1, &version))
            return -EBADMSG;
        if (!changes_add(list, tab + 1, NULL, &version))
            return -ENOMEM;
    }
    return 0;
}

/* A colon for each parent, then the modes and then the ids, of the parents and of the result. */
static bool parse_raw_line(const char *line, struct change *change)
{
    size_t parents = strspn(line, ":"), len = strlen(line);
    size_t ids = parents + (parents + 1) * MODE_WIDTH;
    if (parents == 0 || ids >= len)
        return false;
    size_t last_id = ids + parents * (git_id_length(line + ids) + 1);
    return last_id < len && parse_version(line + parents, line + ids, &change->before) &&
           parse_version(line + ids - MODE_WIDTH, line + last_id, &change->after);
}

int git_parse_raw(const struct buf *raw, struct changes *list)
{
    for (const char *line, *path = NULL; (line = git_next_field(raw, path));) {
        path = git_next_field(raw, line);
        struct change parsed;
        if (!path || !parse_raw_line(line, &parsed))
            return -EBADMSG;
        if (list->count == CHANGES_MAX)
            return -E2BIG;
        if (!changes_add(list, path, &parsed.before, &parsed.after))
            return -ENOMEM;
    }
    return 0;
}

void git_put_index_entry(struct buf *out, const char *path, const struct version *version)
{
    buf_printf(out, "%o %s\t%s%c", version->mode, version_id(version).text, path, '\0');
}

bool git_next_filtered(const struct buf *listing, struct filtered_path *found)
{
    const char *attribute;
    while ((found->path = git_next_field(listing, found->filter)) &&
           (attribute = git_next_field(listing, found->path)) &&
           (found->filter = git_next_field(listing, attribute)))
        if (!text_equal(found->filter, "unspecified") && !text_equal(found->filter, "unset") &&
            !text_equal(found->filter, "set"))
            return true;
    return false;
}

int git_relink_commit(const struct buf *commit, const char *links, struct buf *out)
{
    static const char *const dropped[] = { "tree ", "parent ", "gpgsig", "mergetag " };
    const char *line = buf_text(commit), *end = line + commit->len;
    buf_add_text(out, links);
    for (bool drops = false; line < end && line[0] != '\n';) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        size_t len = newline ? (size_t)(newline + 1 - line) : (size_t)(end - line);
        /* A line that starts with a space continues the header before it. */
        drops = drops && line[0] == ' ';
        for (size_t i = 0; i < COUNT(dropped); i++)
            drops = drops || text_after(line, dropped[i]);
        if (!drops)
            buf_add(out, line, len);
        line += len;
    }
    return buf_add(out, line, (size_t)(end - line));
}

int git_put_other_headers(const char *raw, struct buf *out)
{
    const char *commit = NULL;
    bool is_past_committer = false;
    for (const char *line = raw; *line; line = git_next_line(line)) {
        if (!commit || line[0] == '\n') {
            commit = text_after(line, "commit ");
            is_past_committer = false;
        } else if (is_past_committer) {
            buf_printf(out, "a header of commit %.12s: %.*s\n", commit, (int)strcspn(line, "\n"),
                       line);
        } else {
            is_past_committer = text_after(line, "committer ");
        }
    }
    return out->failed;
}

struct object_id lfs_pointer_target(const char *text)
{
    static const char mark[] = "\noid sha256:";
    const char *line = text_after(text, "version https://") ? strstr(text, mark) : NULL;
    const char *id = line ? line + strlen(mark) : "";
    return object_id_in(git_id_length(id) == OBJECT_ID_MAX ? id : "");
}
