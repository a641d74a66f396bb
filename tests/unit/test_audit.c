#include "unit.h"

#include "host/audit/audit.h"
#include "host/audit/audit_read.h"
#include "lib/base/fd.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* Format 1 under a key of 32 bytes of 1, worked out from docs/internals/formats.md. It must verify
 * for ever. */
static const char released_first[] =
    "{\"seq\":1,\"time\":\"2026-01-01T00:00:00.000Z\",\"event\":\"start\",\"source\":\"host\","
    "\"mac\":\"1305dc47175e45ece72079218931d787fa4d6adacd1cbef099c7361e8a011e2f\"}\n";
static const char released_second[] =
    "{\"seq\":2,\"time\":\"2026-01-01T00:00:01.000Z\",\"event\":\"stop\",\"source\":\"host\","
    "\"exit_code\":0,\"mac\":\"2efc90d9e4540549861efbfe2e955170476255ad4329dd98c6a33584da811606\"}"
    "\n";
static const char released_head[] =
    "cordon-audit-head 1 00000000000000000002 00000000000000000311 "
    "2efc90d9e4540549861efbfe2e955170476255ad4329dd98c6a33584da811606 "
    "b690933a3501c310ee16d383a0acb5b213c34cbaa0f38abdbc642402a8e5e0aa\n";

static char folder[64];
static struct state state;
static struct box box;
static struct error err;

static int set_up(void **unused)
{
    snprintf(folder, sizeof folder, "/tmp/cordon-audit-XXXXXX");
    assert_non_null(mkdtemp(folder));
    setenv("CORDON_HOME", folder, 1);
    state = (struct state)STATE_INIT;
    box = (struct box){ .id = "0123456789ab", .name = "job", .workspace = "/work" };
    return state_open(&state, &err);
}

static int tear_down(void **unused)
{
    state_close(&state);
    AUTO_CLOSE int parent = open_exactly("/tmp", O_RDONLY | O_DIRECTORY);
    return tree_remove(parent, folder + strlen("/tmp/"));
}

static int note(struct audit *audit, const char *text)
{
    return audit_record(audit, "note", SOURCE_HOST, json_pack("{s:s}", "text", text), &err);
}

static void write_notes(int count)
{
    AUTO(audit_close) struct audit *audit = NULL;
    assert_int_equal(audit_open(&state, &box, &audit, &err), 0);
    for (int i = 0; i < count; i++)
        assert_int_equal(note(audit, "x"), 0);
}

static int open_file(struct audit_name name, int flags)
{
    AUTO_CLOSE int logs = state_folder(&state, AUDIT_FOLDER, &err);
    int fd = open_beneath(logs, name.text, flags);
    assert_true(fd >= 0);
    return fd;
}

/* The number of records, or the failure. */
static int verified(void)
{
    struct audit_verdict verdict;
    int result = audit_verify(&state, box.id, NULL, NULL, &verdict, &err);
    return result < 0 ? result : (int)verdict.end.seq;
}

static void released_format_verifies(void **unused)
{
    struct chain chain = { 0 };
    memset(chain.key, 1, sizeof chain.key);
    assert_false(chain_advance(&chain, released_second, strlen(released_second)));
    assert_true(chain_advance(&chain, released_first, strlen(released_first)));
    assert_true(chain_advance(&chain, released_second, strlen(released_second)));
    AUTO_CLOSE int fd = memfd_create("head", MFD_CLOEXEC);
    assert_int_equal(fd_write_all(fd, released_head, strlen(released_head)), 0);
    struct chain_end head;
    assert_int_equal(chain_read_head(&chain, fd, &head), 0);
    assert_int_equal(head.size, chain.end.size);
    assert_string_equal(head.mac, chain.end.mac);
}

static pid_t start_writer(int count, const char *text, int ready)
{
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid > 0)
        return pid;
    struct audit *audit = NULL;
    if (audit_open(&state, &box, &audit, &err) < 0 || (ready >= 0 && write(ready, "", 1) != 1))
        _exit(1);
    for (int i = 0; i != count; i++)
        if (note(audit, text) < 0)
            _exit(1);
    _exit(0);
}

static void writers_share_a_log_while_a_reader_verifies(void **unused)
{
    write_notes(0);
    pid_t writers[4];
    for (size_t i = 0; i < COUNT(writers); i++)
        writers[i] = start_writer(250, "x", -1);
    for (size_t i = 0; i < COUNT(writers); i++) {
        assert_true(verified() > 0);
        assert_int_equal(spawn_wait(writers[i]), 0);
    }
    assert_int_equal(verified(), 1001);
}

static void a_writer_killed_at_any_instant_leaves_a_log_that_verifies(void **unused)
{
    static char long_text[20000];
    memset(long_text, 'x', sizeof long_text - 1);
    for (unsigned round = 0; round < 30; round++) {
        AUTO_CLOSE int hear = -1;
        AUTO_CLOSE int ready = -1;
        char byte;
        assert_int_equal(fd_pipe(&hear, &ready), 0);
        pid_t pid = start_writer(8, long_text, ready);
        close_fd(&ready);
        assert_int_equal(fd_read_exactly(hear, &byte, 1), 0);
        usleep(round * 37);
        kill(pid, SIGKILL);
        spawn_wait(pid);
        assert_true(verified() > 0);
    }
}

static void every_half_written_record_is_reported_and_then_dropped(void **unused)
{
    write_notes(1);
    AUTO_CLOSE int log = open_file(audit_log_name(box.id), O_RDWR | O_APPEND);
    AUTO_CLOSE int head = open_file(audit_head_name(box.id), O_RDWR);
    AUTO_BUF struct buf old_head = { 0 };
    AUTO_BUF struct buf whole = { 0 };
    size_t before = audit_size(&state, box.id);
    assert_int_equal(fd_read_all(head, &old_head), 0);
    write_notes(1);
    assert_int_equal(fd_read_all(log, &whole), 0);
    for (size_t len = before + 1; len <= whole.len; len++) {
        assert_int_equal(ftruncate(log, 0), 0);
        assert_int_equal(fd_write_all(log, whole.data, len), 0);
        assert_int_equal(pwrite(head, old_head.data, old_head.len, 0), old_head.len);
        struct audit_verdict verdict;
        assert_int_equal(audit_verify(&state, box.id, NULL, NULL, &verdict, &err), 0);
        assert_int_equal(verdict.torn, len < whole.len);
        write_notes(1);
        assert_int_equal(verified(), len < whole.len ? 3 : 4);
    }
}

static void later_records_do_not_hide_a_cut(void **unused)
{
    write_notes(2);
    off_t before = (off_t)audit_size(&state, box.id);
    write_notes(1);
    assert_int_equal(verified(), 4);
    AUTO_CLOSE int log = open_file(audit_log_name(box.id), O_RDWR);
    assert_int_equal(ftruncate(log, before), 0);
    write_notes(1);
    assert_int_equal(verified(), -EBADMSG);

    AUTO_CLOSE int head = open_file(audit_head_name(box.id), O_RDWR);
    assert_int_equal(ftruncate(log, before), 0);
    assert_int_equal(ftruncate(head, 0), 0);
    write_notes(1);
    assert_int_equal(verified(), -EBADMSG);
}

static void a_record_that_does_not_fit_fails_and_leaves_nothing(void **unused)
{
    AUTO(audit_close) struct audit *audit = NULL;
    assert_int_equal(audit_open(&state, &box, &audit, &err), 0);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    uint64_t size = audit_size(&state, box.id);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ size + 20, usual.rlim_max }), 0);
    int result = note(audit, "x");
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(result, -EFBIG);
    assert_int_equal(audit_size(&state, box.id), size);
    assert_int_equal(note(audit, "x"), 0);
    assert_int_equal(verified(), 2);
}

static void a_field_cannot_have_a_reserved_name(void **unused)
{
    AUTO(audit_close) struct audit *audit = NULL;
    assert_int_equal(audit_open(&state, &box, &audit, &err), 0);
    json_t *fields = json_pack("{s:s}", "source", "host");
    assert_int_equal(audit_record(audit, "note", SOURCE_BOX, fields, &err), -EINVAL);
    assert_true(audit_record(audit, "note", SOURCE_BOX, NULL, &err) < 0);
    assert_int_equal(audit_record(audit, "note", SOURCE_BOX, json_object(), &err), 0);
    assert_int_equal(verified(), 2);
}

static void a_newer_log_is_refused_untouched(void **unused)
{
    write_notes(1);
    uint64_t size = audit_size(&state, box.id);
    AUTO_CLOSE int head = open_file(audit_head_name(box.id), O_RDWR);
    assert_int_equal(pwrite(head, "2", 1, strlen("cordon-audit-head ")), 1);
    AUTO(audit_close) struct audit *audit = NULL;
    assert_int_equal(audit_open(&state, &box, &audit, &err), -ENOTSUP);
    assert_int_equal(verified(), -ENOTSUP);
    assert_int_equal(audit_size(&state, box.id), size);
}

#define WITH_STATE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_STATE(released_format_verifies),
        WITH_STATE(writers_share_a_log_while_a_reader_verifies),
        WITH_STATE(a_writer_killed_at_any_instant_leaves_a_log_that_verifies),
        WITH_STATE(every_half_written_record_is_reported_and_then_dropped),
        WITH_STATE(later_records_do_not_hide_a_cut),
        WITH_STATE(a_record_that_does_not_fit_fails_and_leaves_nothing),
        WITH_STATE(a_field_cannot_have_a_reserved_name),
        WITH_STATE(a_newer_log_is_refused_untouched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
