#include "scratch.h"

#include "workspace/git_config.h"
#include "workspace/hazards.h"
#include "workspace/history.h"
#include "workspace/patterns.h"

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
        if (!change->obstacle && change->path[0])
            REQUIRE(!strstr(path, "//") && !strstr(path, "/../") && !strcasestr(path, "/.git/"));
    }
    buf_put_changes(result, &list);
    REQUIRE(result->len == len);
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
    REQUIRE(result->len == len);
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

/* The input is a path, and from the second line on a link's target or a package.json. */
static int hazards(const char *bytes, size_t len, struct buf *result)
{
    AUTO_FREE char *path = strndup(bytes, len);
    EXPECT(path);
    char *content = path;
    strsep(&content, "\n");
    if (!content || !path_is_plain(path))
        return -EINVAL;
    const char *of_link = hazard_of_link(path, content);
    REQUIRE(of_link || content[0] != '/');
    const struct buf none = { 0 }, package = { content, strlen(content) };
    return buf_printf(result, "%d %d %d", hazard_of_path(path, true) != NULL, of_link != NULL,
                      hazard_of_package(&none, &package) != NULL);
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

#define FORTY "0123456789012345678901234567890123456789"

const struct fuzz_target fuzz_targets[] = {
    { "changes",
      change_list,
      {
          SEED("\0\0\0\2"
               "\0\0\0\4a/b\0\0\0\0\0\0\0\0\0\201\244" FORTY FORTY
               "\0\0\0\7b/.gix\0\1\0\0\0\0\0\0\0\0\0"),
      } },
    { "gitignore",
      gitignore,
      { SEED("a/b/c.o\n*.o\n!/a/**/[b-d].?\n#c\n\\#d \r\n**/b/\n[[:alpha:]]") } },
    { "hazards",
      hazards,
      {
          SEED("a/.github/workflows/b\n{\"scripts\":{\"postinstall\":\"x\"}}"),
          SEED("a/b\n../.././c"),
      } },
    { "git-config",
      git_config,
      {
          SEED(
              "user.name\nA \"B\"\n[include]\0remote.o.url\nhttps://u:p@a.test/r?t\0core.filemode\0"
              "credential.helper\nstore\0branch.main.merge\nrefs/heads/main\0"),
      } },
    { "origin",
      origin_file,
      { SEED("\0\0\0\1"
             "\0\0\0\1\0\0\0\2a\0"
             "\0\0\0\0"
             "\0\0\0\1\1\0"
             "\0\0\0\3ab\0"
             "\0\0\0\0") } },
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
