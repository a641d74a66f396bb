#include "unit.h"

#include "confined/changes/walk.h"
#include "host/apply/apply.h"
#include "host/git/git_config.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/patterns.h"

static bool matches(const char *rules, const char *path, bool is_folder)
{
    AUTO(patterns_free) struct patterns patterns = { 0 };
    assert_int_equal(patterns_parse(&patterns, rules), 0);
    return patterns_test(&patterns, path, is_folder) == PATTERN_MATCHED;
}

static const struct {
    const char *rules, *path;
    bool is_folder, matched;
} pattern_cases[] = {
    { "*.o", "a/b.o", false, true },        { "/b.o", "a/b.o", false, false },
    { "a/*.o", "a/b.o", false, true },      { "a/*.o", "a/c/b.o", false, false },
    { "out/", "a/out", true, true },        { "out/", "a/out", false, false },
    { "a/**", "a", true, false },           { "a/**", "a/b/c", false, true },
    { "a/**/z", "a/z", false, true },       { "a/**/z", "a/b/c/z", false, true },
    { "**/a/b", "a/a/b", false, true },     { "**/b/z", "a/b/b/y", false, false },
    { "*\n!keep", "a/keep", false, false }, { "\xef\xbb\xbfx \r\n", "a/x", false, true },
    { "x\\ ", "a/x ", false, true },        { "#x\n\\#y", "a/#x", false, false },
    { "#x\n\\#y", "a/#y", false, true },    { "[a-c]?", "a/bz", false, true },
    { "!\n/\n//\n", "a/b", true, false },
};

static void patterns_match_as_gits_do(void **state)
{
    for (size_t i = 0; i < COUNT(pattern_cases); i++)
        if (matches(pattern_cases[i].rules, pattern_cases[i].path, pattern_cases[i].is_folder) !=
            pattern_cases[i].matched)
            assert_string_equal(pattern_cases[i].rules, pattern_cases[i].path);
}

static void rebased_patterns_say_the_same(void **state)
{
    for (size_t i = 0; i < COUNT(pattern_cases); i++) {
        const char *inner = text_after(pattern_cases[i].path, "a/");
        AUTO_BUF struct buf rebased = { 0 };
        assert_int_equal(patterns_rebase(pattern_cases[i].rules, "a", &rebased), 0);
        if (inner && matches(buf_text(&rebased), inner, pattern_cases[i].is_folder) !=
                         pattern_cases[i].matched)
            assert_string_equal(pattern_cases[i].rules, buf_text(&rebased));
    }
}

static void only_plain_paths_pass(void **state)
{
    static const char *const plain[] = {
        "a", "a/b", "...", ".gitignore", ".github/x", "git", "\xff"
    };
    static const char *const refused[] = {
        "",
        "/a",
        "a/",
        "a//b",
        ".",
        "a/../b",
        ".git",
        "a/.GIT/b",
        ".git. .",
        "GIT~1/x",
        ".git::$INDEX_ALLOCATION",
        ".g\xe2\x80\x8cit",
    };
    for (size_t i = 0; i < COUNT(plain); i++)
        assert_true(path_is_plain(plain[i]));
    for (size_t i = 0; i < COUNT(refused); i++)
        assert_false(path_is_plain(refused[i]));
}

static int reread(const char *bytes, size_t len)
{
    AUTO_CHANGES struct changes read = { 0 };
    struct reader reader = reader_of(bytes, len);
    reader_changes(&reader, &read);
    return reader_finish(&reader);
}

static int round_trip(const char *first, const char *second, uint32_t mode)
{
    const struct version version = { .mode = mode };
    AUTO_CHANGES struct changes list = { 0 };
    AUTO_BUF struct buf bytes = { 0 };
    changes_add(&list, first, NULL, &version);
    changes_add(&list, second, &version, NULL);
    buf_put_changes(&bytes, &list);
    for (size_t len = 0; len < bytes.len; len++)
        assert_int_equal(reread(bytes.data, len), -EBADMSG);
    return reread(bytes.data, bytes.len);
}

static void a_list_of_changes_is_read_strictly(void **state)
{
    assert_int_equal(round_trip("a", "b", S_IFREG | 0755), 0);
    assert_int_equal(round_trip("a", "b", S_IFREG | 04755), -EBADMSG);
    assert_int_equal(round_trip("a", "b", S_IFIFO | 0644), -EBADMSG);
    assert_int_equal(round_trip("b", "a", S_IFREG), -EBADMSG);
    assert_int_equal(round_trip("a", "a", S_IFREG), -EBADMSG);
    assert_int_equal(round_trip("../a", "b", S_IFREG), -EBADMSG);
    assert_int_equal(round_trip("", "b", S_IFREG), -EBADMSG);
}

static void urls_lose_their_credentials(void **state)
{
    static const char *const cases[][2] = {
        { "https://h.test/r.git", "https://h.test/r.git" },
        { "https://u:p@h.test:8/r", "https://h.test:8/r" },
        { "https://u:p/q@x@h.test/r", "https://h.test/r" },
        { "https://token@h.test/r?key=k", "https://h.test/r" },
        { "https://h.test/@scope/r", "https://h.test/@scope/r" },
        { "https://h.test:8443/@scope/r", "https://h.test:8443/@scope/r" },
        { "ssh://git:p@h.test/r", "ssh://git@h.test/r" },
        { "git@h.test:r.git", "git@h.test:r.git" },
        { "ext::sshpass -p p ssh h.test", "" },
        { "ext::curl -u u:p https://h.test", "" },
        { "../r", "../r" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_BUF struct buf url = { 0 };
        url_without_credentials(&url, cases[i][0]);
        assert_string_equal(buf_text(&url), cases[i][1]);
    }
}

static bool package_is_hazard(const char *text)
{
    AUTO_BUF struct buf before = { 0 };
    AUTO_BUF struct buf after = { 0 };
    buf_add_text(&before, "{\"scripts\": {\"prepare\": \"a\"}}");
    buf_add_text(&after, text);
    return content_check(-1, CONTENT_PACKAGE, &before, &after) != CONTENT_HARMLESS;
}

static void install_scripts_are_found_however_written(void **state)
{
    assert_false(package_is_hazard("{\"scripts\": {\"prepare\": \"a\", \"test\": \"t\"}}"));
    assert_true(package_is_hazard("{\"scripts\": {\"prepare\": \"b\"}}"));
    assert_true(package_is_hazard("{\"scripts\": {\"\\u0069nstall\": \"b\"}}"));
    assert_true(package_is_hazard("{\"scripts\": {\"install\": \"b\"}, \"scripts\": {}}"));
    assert_true(package_is_hazard("{,}"));
}

static enum content_answer check_text(enum content_kind kind, const char *path, const char *text)
{
    const struct buf first = { (char *)path, strlen(path) },
                     second = { (char *)text, strlen(text) };
    AUTO_CLOSE int root = open("/proc/self", O_PATH | O_CLOEXEC);
    return content_check(root, kind, &first, &second);
}

/* In /proc/self, `fd` is a folder and `root` is a link that leads out. */
static void a_link_is_harmless_only_if_it_is_known_to_stay_inside(void **state)
{
    assert_int_equal(check_text(CONTENT_LINK, "new/a", ".././fd"), CONTENT_HARMLESS);
    assert_int_equal(check_text(CONTENT_LINK, "a", "missing/b"), CONTENT_HARMLESS);
    assert_int_equal(check_text(CONTENT_LINK, "new/a", "..//../b"), CONTENT_LEAVES_TREE);
    assert_int_equal(check_text(CONTENT_LINK, "new/a", "../root/etc"), CONTENT_LEAVES_TREE);
    assert_int_equal(check_text(CONTENT_LINK, "a", "b//.GIT"), CONTENT_ENTERS_GIT);
    /* With the link's folder in front, this target is too long for the kernel to look up. */
    char padded[4096] = "0";
    memset(padded + 1, '/', sizeof padded - 2);
    assert_int_equal(check_text(CONTENT_LINK, "fd/a", padded), CONTENT_UNKNOWN);
}

static void only_a_ref_or_an_id_makes_a_head(void **state)
{
    const char *id = "0123456789abcdefABCDEF0123456789abcdef01";
    assert_int_equal(check_text(CONTENT_HEAD, "HEAD", "ref: refs/heads/a"), CONTENT_GIT_HEAD);
    assert_int_equal(check_text(CONTENT_HEAD, "HEAD", id), CONTENT_GIT_HEAD);
    assert_int_equal(check_text(CONTENT_HEAD, "HEAD", id + 1), CONTENT_HARMLESS);
}

static void selections_are_tidied(void **state)
{
    AUTO_STRLIST struct strlist paths = { 0 };
    strlist_add_all(&paths, (char *const[]){ "./a//b/", "/w/c", NULL });
    assert_int_equal(selection_tidy(&paths, "/w", NULL), 0);
    assert_true(paths_cover(&paths, "a/b/c") && paths_cover(&paths, "c"));
    assert_false(paths_cover(&paths, "a/bc") || paths_cover(&paths, "a"));
    strlist_add(&paths, "/elsewhere");
    assert_int_equal(selection_tidy(&paths, "/w", NULL), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_match_as_gits_do),
        cmocka_unit_test(rebased_patterns_say_the_same),
        cmocka_unit_test(only_plain_paths_pass),
        cmocka_unit_test(a_list_of_changes_is_read_strictly),
        cmocka_unit_test(urls_lose_their_credentials),
        cmocka_unit_test(install_scripts_are_found_however_written),
        cmocka_unit_test(a_link_is_harmless_only_if_it_is_known_to_stay_inside),
        cmocka_unit_test(only_a_ref_or_an_id_makes_a_head),
        cmocka_unit_test(selections_are_tidied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
