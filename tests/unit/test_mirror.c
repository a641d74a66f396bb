/* The records that carry a guest's changes cannot reach outside the box's folders. */
#include "confined/mirror/writer.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "unit.h"

#include <stdio.h>
#include <sys/stat.h>

static char top[32];
static int top_fd;
static struct writer writer;

static int open_root(uint64_t number)
{
    return number == 0 ? open_beneath(top_fd, "root", O_RDONLY | O_DIRECTORY) : -ENOENT;
}

static int set_up(void **state)
{
    text_copy(top, sizeof top, "/tmp/cordon-mirror-XXXXXX");
    top_fd = open(mkdtemp(top) ?: "", O_RDONLY | O_CLOEXEC);
    writer = (struct writer){ open_root, .content = -1, .arriving = ".arriving" };
    return mkdirat(top_fd, "root", 0700) || mkdirat(top_fd, "outside", 0700) ||
           file_replace(top_fd, "canary", "kept", 4, SURVIVES_KILL);
}

static int tear_down(void **state)
{
    writer_close(&writer);
    close(top_fd);
    AUTO_CLOSE int temporary = open("/tmp", O_PATH | O_CLOEXEC);
    return tree_remove(temporary, path_name(top));
}

static int take(struct mirror_record record)
{
    AUTO_BUF struct buf sent = { 0 };
    assert_int_equal(mirror_record_put(&sent, &record), 0);
    return mirror_record_parse(sent.data + 4, sent.len - 4, &record)
               ?: writer_apply(&writer, &record);
}

#define TAKE(...) take((struct mirror_record){ __VA_ARGS__ })

static void write_file(const char *name, const char *text)
{
    assert_int_equal(TAKE(MIRROR_FILE, .number = strlen(text)), 0);
    assert_int_equal(TAKE(MIRROR_DATA, .data = text, strlen(text)), 0);
    assert_int_equal(TAKE(MIRROR_KEEP, name, 04755), 0);
}

static void assert_holds(const char *path, const char *text)
{
    AUTO_BUF struct buf content = { 0 };
    assert_int_equal(file_read(top_fd, path, &content), 0);
    assert_string_equal(buf_text(&content), text);
}

static void assert_count(const char *path, size_t count)
{
    AUTO_CLOSE int folder = open_beneath(top_fd, path, O_PATH);
    AUTO_STRLIST struct strlist names = { 0 };
    assert_int_equal(folder_list(folder, &names), 0);
    assert_int_equal(names.count, count);
}

static void links_are_replaced_and_never_followed(void **state)
{
    assert_int_equal(TAKE(MIRROR_ROOT), 0);
    assert_int_equal(TAKE(MIRROR_LINK, "file", .data = "../canary", 10), 0);
    assert_int_equal(TAKE(MIRROR_LINK, "door", .data = "../outside", 11), 0);
    write_file("file", "new");
    assert_int_equal(TAKE(MIRROR_ENTER, "door", 0755), 0);
    write_file("inner", "new");
    assert_holds("root/door/inner", "new");
    assert_holds("root/file", "new");
    assert_holds("canary", "kept");
    assert_count("outside", 0);
}

static void no_record_leaves_the_root(void **state)
{
    static const char *const names[] = { "", ".", "..", "../canary", "/", "a/b" };
    assert_int_equal(TAKE(MIRROR_REMOVE, "canary"), -EBADMSG);
    assert_int_equal(TAKE(MIRROR_ROOT, .number = 1), -ENOENT);
    assert_int_equal(TAKE(MIRROR_ROOT), 0);
    assert_int_equal(TAKE(MIRROR_LEAVE), -EBADMSG);
    for (size_t i = 0; i < COUNT(names); i++) {
        assert_int_equal(TAKE(MIRROR_REMOVE, names[i]), -EBADMSG);
        assert_int_equal(TAKE(MIRROR_ENTER, names[i], 0755), -EBADMSG);
    }
    assert_int_equal(TAKE(MIRROR_LINK, "unended", .data = "x", 1), -EBADMSG);
    assert_int_equal(TAKE(MIRROR_KINDS), -EBADMSG);
    for (int depth = 0; depth < MIRROR_DEPTH_MAX; depth++)
        assert_int_equal(TAKE(MIRROR_ENTER, "d", 0755), 0);
    assert_int_equal(TAKE(MIRROR_ENTER, "d", 0755), -EBADMSG);
    assert_holds("canary", "kept");
}

static void half_a_file_replaces_nothing(void **state)
{
    assert_int_equal(TAKE(MIRROR_ROOT), 0);
    assert_int_equal(TAKE(MIRROR_DATA, .data = "x", 1), -EBADMSG);
    write_file("file", "old");
    assert_int_equal(TAKE(MIRROR_FILE, .number = 100), 0);
    assert_int_equal(TAKE(MIRROR_DATA, .data = "new", 3), 0);
    assert_int_equal(TAKE(MIRROR_DONE), -EBADMSG);
    writer_close(&writer);
    assert_holds("root/file", "old");
    assert_count("root", 1);
}

static void a_setuid_bit_is_refused(void **state)
{
    AUTO_BUF struct buf sent = { 0 };
    struct mirror_record record = { MIRROR_KEEP, "f", 0755 };
    mirror_record_put(&sent, &record);
    assert_int_equal(mirror_record_parse(sent.data + 4, sent.len - 4, &record), 0);
    /* The mode's high byte, which the number and the empty data follow. */
    sent.data[sent.len - 14] |= 04000 >> 8;
    assert_int_equal(mirror_record_parse(sent.data + 4, sent.len - 4, &record), -EBADMSG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(links_are_replaced_and_never_followed, set_up, tear_down),
        cmocka_unit_test_setup_teardown(no_record_leaves_the_root, set_up, tear_down),
        cmocka_unit_test_setup_teardown(half_a_file_replaces_nothing, set_up, tear_down),
        cmocka_unit_test(a_setuid_bit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
