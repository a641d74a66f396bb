#include "scratch.h"

#include "confined/changes/walk.h"
#include "host/diff/hazards.h"
#include "host/git/git.h"
#include "host/git/git_config.h"
#include "host/git/git_formats.h"
#include "host/state/history.h"
#include "lib/changeset/proposal.h"
#include "lib/policy/credentials.h"
#include "lib/policy/patterns.h"

/* The list in cordon-changes' answer, in the base and in a journal. */
static int change_list(const char *bytes, size_t len, struct buf *result)
{
    AUTO_CHANGES struct changes list = { 0 };
    struct reader reader = reader_of(bytes, len);
    reader_changes(&reader, &list);
    TRY(reader_finish(&reader));
    for (size_t i = 0; i < list.count; i++) {
        const struct change *change = &list.items[i];
        REQUIRE(changes_find(&list, change->path) == change);
        REQUIRE(!(change->after.mode & (S_ISUID | S_ISGID)));
        AUTO_FREE char *path = text_format("/%s/", change->path);
        EXPECT(path);
        if (!change->omission && change->path[0])
            REQUIRE(!strstr(path, "//") && !strstr(path, "/../") && !strcasestr(path, "/.git/"));
    }
    buf_put_changes(result, &list);
    REQUIRE(result->len == len);
    return 0;
}

/* What is withheld must come back unchanged, and nothing that is shown may be secret. */
static int credential_file(const char *bytes, size_t len, struct buf *result)
{
    AUTO_BUF struct buf content = { 0 };
    AUTO_BUF struct buf shown = { 0 };
    AUTO_BUF struct buf unused = { 0 };
    TRY(buf_add(&content, bytes, len));
    const struct credential *row = credential_named(buf_text(&content), false, false);
    if (row)
        credential_classify(row, &content, &unused);
    if (credential_classify(&credential_git_config, &content, &shown) != SECRECY_LINES ||
        strstr(content.data, "# cordon withheld"))
        return -EBADMSG;
    TRY(credential_restore(&content, &shown, result));
    REQUIRE(result->len >= len && memcmp(result->data, bytes, len) == 0);
    buf_reset(&unused);
    REQUIRE(credential_classify(&credential_git_config, &shown, &unused) != SECRECY_LINES);
    return 0;
}

/* In a fleet, this file comes from the submitter. */
static int origin_file(const char *bytes, size_t len, struct buf *result)
{
    struct error err = { 0 };
    AUTO(origin_free) struct origin origin = { 0 };
    int folder = scratch_state()->fd;
    scratch_put(ORIGIN_FILE, bytes, len);
    TRY(explained(origin_load(folder, &origin, &err), &err));
    EXPECT(origin_save(folder, &origin, &err) == 0 && file_read(folder, ORIGIN_FILE, result) == 0);
    /* An earlier format is saved as the newest. The text of a branch that is unknown is dropped. */
    REQUIRE(result->len <= len || bytes[3] < 3);
    return 0;
}

static int apply_record(const char *bytes, size_t len, struct buf *result)
{
    struct error err = { 0 };
    AUTO(history_free) struct history history = { 0 };
    scratch_put(record_name(1).text, bytes, len);
    TRY(explained(history_load(scratch_state()->fd, &history, &err), &err));
    REQUIRE(history.applied.count == 0 || history.branched.count == 0);
    buf_put_changes(result, &history.applied);
    return buf_put_strlist(result, &history.heads);
}

/* The input is a path, and from the second line on a .gitignore. */
static int gitignore(const char *bytes, size_t len, struct buf *result)
{
    AUTO_FREE char *path = strndup(bytes, len);
    EXPECT(path);
    char *lines = path;
    strsep(&lines, "\n");
    AUTO(patterns_free) struct patterns patterns = { 0 };
    TRY(lines && path_is_plain(path) ? patterns_parse(&patterns, lines) : -EINVAL);
    return buf_printf(result, "%d %d %d %d", patterns_test(&patterns, path, false),
                      patterns_test(&patterns, path, true), patterns_reach_into(&patterns, path),
                      patterns_cover(&patterns, path));
}

/* The input is a path, and from the second line on a link's target, a package.json or a HEAD. */
static int hazards(const char *bytes, size_t len, struct buf *result)
{
    AUTO_FREE char *path = strndup(bytes, len);
    EXPECT(path);
    char *content = path;
    strsep(&content, "\n");
    if (!content || !path_is_plain(path))
        return -EINVAL;
    const struct buf first = { path, strlen(path) }, second = { content, strlen(content) };
    enum content_answer of_link = content_check(scratch_state()->fd, CONTENT_LINK, &first, &second);
    REQUIRE(of_link != CONTENT_HARMLESS || content[0] != '/');
    /* A file that has not changed adds no script. */
    enum content_answer of_same = content_check(-1, CONTENT_PACKAGE, &second, &second);
    REQUIRE(of_same == CONTENT_HARMLESS || of_same == CONTENT_UNCLEAR_JSON);
    if (of_link == CONTENT_UNKNOWN)
        return -EIO;
    return buf_printf(result, "%d %d %d %d", hazard_of_path(path, true) != NULL, of_link,
                      content_check(-1, CONTENT_PACKAGE, &(struct buf){ 0 }, &second),
                      content_check(-1, CONTENT_HEAD, &first, &second));
}

static int git_config(const char *bytes, size_t len, struct buf *result)
{
    AUTO_BUF struct buf listing = { 0 };
    TRY(buf_add(&listing, bytes, len));
    TRY(git_config_clean(&listing, result));
    /* No value may break out of its line and so become a setting. */
    REQUIRE(!strcasestr(buf_text(result), "\n[credential") &&
            !strcasestr(buf_text(result), "\n[include"));
    return 0;
}

/* What a confined git says of a box's index and commits. */
static int git_listings(const char *bytes, size_t len, struct buf *result)
{
    AUTO_BUF struct buf listing = { 0 };
    AUTO_CHANGES struct changes list = { 0 };
    TRY(buf_add(&listing, bytes, len));
    struct change entry;
    if (git_parse_index_entry(buf_text(&listing), &entry))
        git_put_index_entry(result, entry.path, &entry.after);
    for (struct filtered_path filtered = { 0 }; git_next_filtered(&listing, &filtered);)
        buf_add_text(result, filtered.filter);
    if (git_parse_raw(&listing, &list) == -ENOMEM || git_parse_tree(&listing, &list) == -ENOMEM)
        return -ENOMEM;
    for (size_t i = 0; i < list.count; i++) {
        REQUIRE(git_id_length(version_id(&list.items[i].after).text));
        git_put_index_entry(result, list.items[i].path, &list.items[i].after);
    }
    return result->failed;
}

static int git_objects(const char *bytes, size_t len, struct buf *result)
{
    AUTO_BUF struct buf object = { 0 };
    TRY(buf_add(&object, bytes, len));
    TRY(git_relink_commit(&object, "", result));
    REQUIRE(result->len <= len && !text_after(buf_text(result), "parent "));
    return buf_add_text(result, lfs_pointer_target(buf_text(&object)).text);
}

static int git_refs(const char *bytes, size_t len, struct buf *result)
{
    AUTO_BUF struct buf text = { 0 }, kept = { 0 };
    AUTO_CHANGES struct changes first = { 0 };
    TRY(buf_add(&text, bytes, len));
    TRY(git_drop_packed_refs(buf_text(&text), &first, &kept));
    REQUIRE(text_equal(buf_text(&kept), buf_text(&text)));
    TRY(git_parse_ref(buf_text(&text), &first));
    TRY(git_drop_packed_refs(buf_text(&text), &first, result));
    REQUIRE((result->len < kept.len) == (first.count > 0));
    AUTO_FREE char *branch = git_branch_in(&text);
    EXPECT(branch);
    REQUIRE(!strchr(branch, '\n'));
    return git_put_import_header(buf_text(&text), result);
}

#define FORTY "0123456789012345678901234567890123456789"
#define ORIGIN_1          \
    "\0\0\0\1\0\0\0\2a\0" \
    "\0\0\0\0"            \
    "\0\0\0\1\1\0"        \
    "\0\0\0\3ab\0"        \
    "\0\0\0\0"

static int proposal_file(const char *bytes, size_t len, struct buf *result)
{
    AUTO(proposal_free) struct proposal proposal = { 0 };
    TRY(proposal_parse(bytes, len, &proposal, NULL));
    REQUIRE(proposal.title[0] && !strpbrk(proposal.title, "\n\r\033"));
    REQUIRE(!strpbrk(proposal.body, "\r\033"));
    return proposal_put_message(&proposal, result);
}

const struct fuzz_target fuzz_targets[] = {
    { "changes",
      change_list,
      {
          SEED("\0\0\0\2"
               "\0\0\0\4a/b\0\0\0\0\0\0\0\0\0\201\244" FORTY FORTY
               "\0\0\0\7b/.gix\0\1\0\0\0\0\0\0\0\0\0"),
      } },
    { "proposal", proposal_file, { SEED(" T\033\r\n\nb\r\n\nA-b : c\n---\n\377") } },
    { "gitignore",
      gitignore,
      { SEED("a/b/c.o\n*.o\n!/a/**/[b-d].?\n#c\n\\#d \r\n**/b/\n[[:alpha:]]") } },
    { "hazards",
      hazards,
      {
          SEED("a/.github/workflows/b\n{\"scripts\":{\"postinstall\":\"x\"}}"),
          SEED("a/b\n../.././c"),
          SEED("a/b/c\n.././d//e"),
          SEED("HEAD\nref: refs/heads/a"),
      } },
    { "git-config",
      git_config,
      {
          SEED(
              "user.name\nA \"B\"\n[include]\0remote.o.url\nhttps://u:p@a.test/r?t\0core.filemode\0"
              "credential.helper\nstore\0branch.main.merge\nrefs/heads/main\0"),
      } },
    { "git-listings",
      git_listings,
      {
          SEED("S 100644 " FORTY " 0\ta\0"),
          SEED("160000 commit " FORTY "\ta\0"),
          SEED("::100644 000000 100755 " FORTY " " FORTY " " FORTY " MM\0a\0"),
          SEED("a\0filter\0lfs\0"),
      } },
    { "git-objects",
      git_objects,
      {
          SEED("tree a\nparent b\nauthor c\ngpgsig d\n e\n\nparent f\n"),
          SEED("version https://a\noid sha256:" FORTY "012345678901234567890123\nsize 1\n"),
      } },
    { "git-refs",
      git_refs,
      { SEED(FORTY " refs/tags/a\n^" FORTY "\n" FORTY " refs/b\n"),
        SEED("ref: refs/a\nauthor b\ncommitter c\n\nd\n") } },
    { "credential-file",
      credential_file,
      {
          SEED("a=1\r\n//r.test/:_authToken=x\r\nb=${B}\nr=https://u:p@r.test"),
          SEED("key: >-\n  x \\\ny\nz\n/.ssh/x.pem.bak"),
      } },
    { "origin",
      origin_file,
      {
          SEED("\0\0\0\1" ORIGIN_1),
          SEED("\0\0\0\2" ORIGIN_1 "projectsidentitygitfolderswhole."
               "\0\0\0\1\0\0\0\2a\0\0\0\0\0\0\0\0\1\0"
               "\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"),
          SEED("\0\0\0\3" ORIGIN_1 "projectsidentitygitfolderswhole."
               "\0\0\0\1\0\0\0\2a\0\0\0\0\0\0\0\0\1\0"
               "\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
               "sync\0\0\0\1\0\0\0\2r\0\1\0\0\0\2b\0"),
      } },
    { "apply-record",
      apply_record,
      { SEED("\0\0\0\1"
             "packpack"
             "\0\0\0\2d\0"
             "\0\0\0\1\0\0\0\4a/b\0\0\0\0\0\0\0\0\0\201\244" FORTY FORTY "\0\0\0\0"
             "\0\0\0\2h\0"
             "\0\0\0\1\0"
             "\0\0\0\1\0") } },
    { 0 },
};
