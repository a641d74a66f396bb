#include "unit.h"

#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/options.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree_walk.h"
#include "lib/base/units.h"

#include <stdio.h>
#include <sys/stat.h>

static void buffer_stops_at_its_limit_and_remembers(void **state)
{
    AUTO_BUF struct buf buf = { .limit = 4 };
    assert_int_equal(buf_add_text(&buf, "abcd"), 0);
    assert_int_equal(buf_add_text(&buf, "e"), -EMSGSIZE);
    buf_consume(&buf, 3);
    assert_int_equal(buf_add_text(&buf, "e"), -EMSGSIZE);
    assert_string_equal(buf_text(&buf), "d");
}

static void fields_are_read_back_only_when_whole(void **state)
{
    AUTO_BUF struct buf buf = { 0 };
    buf_put_u16(&buf, 443);
    buf_put_string(&buf, "api.test");
    for (size_t len = 0; len <= buf.len; len++) {
        struct reader reader = reader_of(buf.data, len);
        reader_u16(&reader);
        assert_string_equal(reader_string(&reader, 8), len == buf.len ? "api.test" : "");
        assert_int_equal(reader_finish(&reader), len == buf.len ? 0 : -EBADMSG);
    }
}

static void string_with_a_nul_inside_is_refused(void **state)
{
    struct reader reader = reader_of("\0\0\0\4a\0b", 8);
    assert_string_equal(reader_string(&reader, 8), "");
    assert_true(reader.failed);
}

static void deceiving_characters_are_escaped(void **state)
{
    const char text[] = "caf\xc3\xa9\x1b[2J\n\xe2\x80\x8f\xff\xc2\x9b";
    AUTO_BUF struct buf out = { 0 };
    text_escape(&out, text, strlen(text), ESCAPE_LINE);
    assert_string_equal(out.data, "caf\xc3\xa9\\x1b[2J\\n\\u200f\\xff\\u009b");
}

static void sizes_and_durations_are_read_as_people_write_them(void **state)
{
    uint64_t value = 0;
    assert_true(parse_size("1.5GiB", &value) == 0 && value == 1536 * MIB);
    assert_true(parse_size("100 m", &value) == 0 && value == 100 * MIB);
    assert_true(parse_duration("1h30m", &value) == 0 && value == 5400000);
    assert_true(parse_duration("90", &value) == 0 && value == 90000);
    static const char *const bad[] = { "", "-1", "1e9", "2X", "1h30", "99999999999999999999999" };
    for (size_t i = 0; i < COUNT(bad); i++) {
        assert_int_equal(parse_size(bad[i], &value), -EINVAL);
        assert_int_equal(parse_duration(bad[i], &value), -EINVAL);
    }
}

static void a_path_is_within_a_folder_only_by_whole_names(void **state)
{
    assert_string_equal(path_within("/a/b/c", "/a/b"), "c");
    assert_string_equal(path_within("/a/b", "/a/b"), "");
    assert_string_equal(path_within("/a", "/"), "a");
    assert_null(path_within("/a/bc", "/a/b"));
}

static void options_end_where_the_command_starts(void **state)
{
    static const struct option_spec options[] = { { "name", OPTION_TEXT, 0, "NAME", "" }, { 0 } };
    const char *name = NULL;
    struct usage usage = { "", "", { { options, &name } }, 0, ANY_NUMBER, 1 };
    AUTO_STRLIST struct strlist operands = { 0 };
    struct error err;
    char *argv[] = { "run", "--name=a", "ls", "--name", "b", NULL };
    assert_int_equal(options_parse(&usage, argv, &operands, &err), 0);
    assert_string_equal(name, "a");
    assert_int_equal(operands.count, 3);
    char *mistyped[] = { "run", "--nmae", "a", NULL };
    assert_int_equal(options_parse(&usage, mistyped, &operands, &err), -EINVAL);
    assert_non_null(strstr(err.text, "did you mean --name?"));
}

static void a_deep_locked_tree_is_removed_without_following_links(void **state)
{
    char path[] = "/tmp/cordon-unit-XXXXXX";
    assert_non_null(mkdtemp(path));
    AUTO_CLOSE int top = open(path, O_RDONLY | O_CLOEXEC);
    assert_int_equal(mkdirat(top, "kept", 0700), 0);
    AUTO_CLOSE int folder = dup(top);
    for (int depth = 0; depth < 2500; depth++) {
        AUTO_CLOSE int parent = take_fd(&folder);
        assert_int_equal(mkdirat(parent, "d", 0700), 0);
        folder = openat(parent, "d", O_RDONLY | O_CLOEXEC);
        if (depth > 0)
            fchmod(parent, 0);
    }
    assert_int_equal(symlinkat(path, folder, "link"), 0);
    assert_int_equal(tree_remove(top, "d"), 0);
    assert_int_equal(unlinkat(top, "kept", AT_REMOVEDIR), 0);
    assert_int_equal(rmdir(path), 0);
}

struct moving_tree {
    int top;
    int branch;
    struct strlist seen;
};

/* At the first leaf, moves the folder that holds it out of the tree, to beside a decoy. */
static int visit_and_move(void *context, int folder, const char *name)
{
    struct moving_tree *tree = context;
    if (text_equal(name, "leaf") && !strlist_has(&tree->seen, "leaf"))
        assert_int_equal(renameat(tree->branch, tree->seen.items[2], tree->top, "outside/x"), 0);
    assert_int_equal(faccessat(folder, "decoy", F_OK, 0), -1);
    strlist_add(&tree->seen, name);
    return TREE_ENTER;
}

static void a_walk_stays_in_its_tree_when_a_folder_moves_out(void **state)
{
    static const char *const folders[] = { "tree/a/x/leaf", "tree/a/y/leaf", "outside/decoy" };
    char path[] = "/tmp/cordon-unit-XXXXXX";
    assert_non_null(mkdtemp(path));
    AUTO_CLOSE int top = open(path, O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; i < COUNT(folders); i++)
        assert_int_equal(close(make_folders_beneath(top, folders[i], 0700)), 0);
    AUTO_CLOSE int branch = open_beneath(top, "tree/a", O_PATH);
    struct moving_tree tree = { top, branch };
    const struct tree_visitor visitor = { visit_and_move, NULL, &tree };
    assert_int_equal(tree_walk(top, "tree", &visitor), 0);
    assert_int_equal(tree.seen.count, 6);
    strlist_free(&tree.seen);
    assert_int_equal(tree_remove(AT_FDCWD, path), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buffer_stops_at_its_limit_and_remembers),
        cmocka_unit_test(fields_are_read_back_only_when_whole),
        cmocka_unit_test(string_with_a_nul_inside_is_refused),
        cmocka_unit_test(deceiving_characters_are_escaped),
        cmocka_unit_test(sizes_and_durations_are_read_as_people_write_them),
        cmocka_unit_test(a_path_is_within_a_folder_only_by_whole_names),
        cmocka_unit_test(options_end_where_the_command_starts),
        cmocka_unit_test(a_deep_locked_tree_is_removed_without_following_links),
        cmocka_unit_test(a_walk_stays_in_its_tree_when_a_folder_moves_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
