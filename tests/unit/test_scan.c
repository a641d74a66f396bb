#include "unit.h"

#include "confined/scan/formats.h"
#include "confined/scan/report.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/confine/filter.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static const char *const samples[] = {
    "x: &a {read_only: true, cap_add: [ALL]}\nservices:\n  a:\n    <<: [*a]\n    extends: b\n"
    "    volumes: ['${D:-/etc}/../run:/r:ro', {type: bind, source: ~/x}]\n    networks: [n]\n"
    "  b: {image: x, user: !reset null, environment: [A_KEY=$B]}\nnetworks: {n: {internal: "
    "true}}\n",
    "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - {name: c, volumeMounts: [{name: v}]}\n"
    "  volumes: [{name: v, hostPath: {path: /}}]\n---\napiVersion: networking.k8s.io/v1\n"
    "kind: NetworkPolicy\nspec: {podSelector: {matchLabels: {a: b}}, egress: [{to: []}]}\n",
    "{ // note\n\"image\": \"x\", /* more */ \"runArgs\": [\"-v\", \"${localEnv:HOME}:/h\",],\n"
    "\"mounts\": [\"src=/a,dst=/b,ro\"], \"features\": {\"f/go:1\": {}},}",
    "# escape=\\\nARG A=b\nFROM x AS y\nRUN <<E\nz\nE\nENV A_KEY='c' \\\n D=$A\nUSER ${A:-0}\n",
    "[{\"Name\": \"/a\", \"BoundingCaps\": null, \"HostConfig\": {\"Binds\": [\"/:/h\"], "
    "\"Memory\": 1}, \"Mounts\": [{\"Type\": \"bind\", \"Source\": \"/a\", \"RW\": true}]}]",
};

/* The score, or -1 for a refusal, which has to come with a message. */
static int score_of(const char *bytes, size_t len)
{
    AUTO(scan_free) struct scan scan = { 0 };
    if (scan_bytes(&scan, "sample", bytes, len, NAMED_BY_USER) < 0 || scan_finish(&scan) < 0) {
        assert_true(scan.err.text[0]);
        return -1;
    }
    AUTO_JSON *report = report_build(&scan);
    AUTO_JSON *sarif = report_sarif(report);
    assert_non_null(report);
    assert_non_null(sarif);
    assert_in_range(report_number(report, "score"), 0, 100);
    return report_number(report, "score");
}

static size_t next_random(uint64_t *state, size_t bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state >> 33) % bound;
}

static void damaged_files_are_graded_or_refused(void **unused)
{
    static const char marks[] = "{}[]:,\"'$&*\\/<-#! \n\xff";
    uint64_t state = 1;
    for (size_t i = 0; i < COUNT(samples); i++) {
        size_t len = strlen(samples[i]);
        assert_true(score_of(samples[i], len) >= 0);
        for (size_t cut = 0; cut < len; cut++)
            score_of(samples[i], cut);
        for (int round = 0; round < 500; round++) {
            char damaged[512];
            assert_int_equal(text_copy(damaged, sizeof damaged, samples[i]), 0);
            for (int changes = 0; changes <= round % 3; changes++)
                damaged[next_random(&state, len)] = marks[next_random(&state, sizeof marks)];
            score_of(damaged, len);
        }
    }
}

static void grades_start_at_their_thresholds(void **unused)
{
    static const int scores[] = { 100, 90, 89, 75, 74, 50, 49, 25, 24, 0 };
    for (size_t i = 0; i < COUNT(scores); i++)
        assert_int_equal(grade_of(scores[i])[0], "AABBCCDDFF"[i]);
}

static int was_filtered(long result)
{
    return result == -1 && errno == ENOSYS;
}

/* Tries seven calls in a child, and gives how many of them failed as the filter makes them fail. */
static int count_filtered_calls(bool confined)
{
    pid_t child = fork();
    if (child != 0)
        return spawn_wait(child);
    int inherited = memfd_create("inherited", 0);
    if (confined &&
        (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || filter_load(&filter_scan, NULL) < 0))
        _exit(100);
    int count = was_filtered(open("/dev/null", O_WRONLY));
    count += was_filtered(open("/dev/null", O_RDONLY | O_TRUNC));
    count += was_filtered(write(inherited, "x", 1));
    count += was_filtered((long)mmap(NULL, 1, PROT_WRITE, MAP_SHARED, inherited, 0));
    count += was_filtered(socket(AF_UNIX, SOCK_STREAM, 0));
    count += was_filtered(execve("/", (char *[]){ "/", NULL }, environ));
    /* Invalid flags, so that the control makes no process either. */
    count += was_filtered(syscall(SYS_clone, CLONE_THREAD, 0, 0, 0, 0));
    _exit(open("/dev/null", O_RDONLY) < 0 ? 100 : count);
}

static void the_filter_allows_only_reading(void **unused)
{
    assert_int_equal(count_filtered_calls(false), 0);
    assert_int_equal(count_filtered_calls(true), 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_files_are_graded_or_refused),
        cmocka_unit_test(grades_start_at_their_thresholds),
        cmocka_unit_test(the_filter_allows_only_reading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
