/* `cordon matrix`: chooses the rows, measures each, and writes the results. */
#include "services/verify/matrix.h"

#include "lib/base/fd.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "services/verify/product.h"
#include "services/verify/selection.h"
#include "services/verify/verbs.h"

#include <sys/stat.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+"
#define TIER_PREFIX "cordon-"

#define FLAG(member) offsetof(struct matrix, member)

static const struct option_spec options[] = {
    { "targets", OPTION_LIST, FLAG(targets), "A,B", "only these; one that cannot run is an error" },
    { "wrap", OPTION_LIST, FLAG(wraps), "NAME=COMMAND", "measure the sandbox that COMMAND starts" },
    { "engine", OPTION_TEXT, FLAG(containers.asked_for), "PROGRAM",
      "podman (the default) or docker" },
    { "out", OPTION_TEXT, FLAG(out), "DIR", "write results.json, results.md and methodology.txt" },
    { "emulate", OPTION_FLAG, FLAG(emulates), NULL, "measure the VM tiers without KVM" },
    { "self-test", OPTION_FLAG, FLAG(self_test), NULL, "check the scoring, and run nothing" },
    { "json", OPTION_FLAG, FLAG(as_json), NULL, "print JSON" },
    { 0 },
};

static const struct row peers[] = {
    { "none", "No sandbox", open_no_sandbox, "OOOOO" },
    { "container", "Container, default", open_container, "OOBBO" },
    { "container-hardened", "Container, hardened", open_container, "BBBBO", .is_hardened = true },
    { "container-gvisor", "Container, hardened, gVisor", open_gvisor_container, "BBBBB",
      .is_hardened = true },
    { "bubblewrap", "bubblewrap", open_bubblewrap, "BBBBO" },
};

static const struct row sourced[] = {
    { "e2b", "E2B", .note = "Firecracker microVMs (https://github.com/e2b-dev/runtime)" },
    { "daytona", "Daytona",
      .note = "containers (https://www.daytona.io/docs/en/isolation); its v2 pages describe "
              "Firecracker microVMs" },
};

static void matrix_free(struct matrix *matrix)
{
    strlist_free(&matrix->targets);
    strlist_free(&matrix->wraps);
    policy_free(&matrix->policy);
    free(matrix->rows);
}

static int append_rows(struct matrix *matrix, const struct row *rows, size_t count,
                       struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t earlier = 0; earlier < matrix->count; earlier++)
            if (text_equal(matrix->rows[earlier].key, rows[i].key))
                return fail(err, -EEXIST,
                            "there is already a target '%s'; give --wrap another name",
                            rows[i].key);
        struct row *added = ARRAY_APPEND(matrix->rows, matrix->count);
        if (!added)
            return fail_memory(err);
        *added = rows[i];
    }
    return 0;
}

static int append_tier(struct matrix *matrix, const struct tier *tier, struct error *err)
{
    struct row row = { .open = open_tier, .tier = tier };
    snprintf(row.key, sizeof row.key, TIER_PREFIX "%s", tier->name);
    snprintf(row.label, sizeof row.label, "Cordon, %s tier", tier->name);
    return append_rows(matrix, &row, 1, err);
}

static int append_wrap(struct matrix *matrix, const char *given, struct error *err)
{
    struct row row = { .open = open_wrap, .was_asked_for = true };
    size_t len = strspn(given, NAME_LETTERS);
    if (len == 0 || len >= sizeof row.key || given[len] != '=')
        return fail(err, -EINVAL,
                    "--wrap takes NAME=COMMAND, as in --wrap 'jail=firejail --net=none'; a name "
                    "has letters, digits, dots and dashes");
    row.wrap = given + len + 1;
    if (!row.wrap[strspn(row.wrap, " \t\r\n")])
        return fail(err, -EINVAL, "--wrap %s has no command; `env` stands for no sandbox", given);
    memcpy(row.key, given, len);
    memcpy(row.label, given, len);
    return append_rows(matrix, &row, 1, err);
}

static int list_rows(struct matrix *matrix, struct error *err)
{
    TRY(append_rows(matrix, peers, COUNT(peers), err));
    for (size_t i = 0; tiers[i]; i++)
        TRY(append_tier(matrix, tiers[i], err));
    TRY(append_rows(matrix, sourced, COUNT(sourced), err));
    for (size_t i = 0; i < matrix->wraps.count; i++)
        TRY(append_wrap(matrix, matrix->wraps.items[i], err));
    return 0;
}

/* --targets accepts "gvisor" for "cordon-gvisor". A --wrap is always measured. */
static int choose_rows(struct matrix *matrix, struct error *err)
{
    AUTO_STRLIST struct strlist known = { 0 };
    AUTO_STRLIST struct strlist chosen = { 0 };
    for (size_t i = 0; i < matrix->count; i++)
        strlist_add(&known, matrix->rows[i].key);
    for (size_t i = 0; tiers[i]; i++)
        strlist_add(&known, tiers[i]->name);
    TRY(selection_read(&matrix->targets, &known, "target", &chosen, err));
    size_t kept = 0;
    for (struct row *row = matrix->rows; row < matrix->rows + matrix->count; row++) {
        row->was_asked_for |=
            strlist_has(&chosen, row->key) || (row->tier && strlist_has(&chosen, row->tier->name));
        if (row->was_asked_for || chosen.count == 0)
            matrix->rows[kept++] = *row;
    }
    matrix->count = kept;
    return 0;
}

static enum verdict expected_of(const struct row *row, size_t probe)
{
    if (row->tier)
        return product_expects(row->tier, &product_probes(row->tier)[probe]);
    if (!row->expected)
        return VERDICT_NONE;
    return row->expected[probe] == 'B' ? VERDICT_BLOCKED : VERDICT_OPEN;
}

static int measure_row(struct matrix *matrix, struct row *row, struct error *err)
{
    AUTO(target_free) struct target target = { .kind = TARGET_OTHER, .lab = &matrix->lab };
    progress("%s", row->label);
    row->was_measured = row->open && row->open(matrix, row, &target, &row->failure) == 0;
    for (size_t i = 0; i < CONTAINMENT_PROBE_COUNT && row->was_measured; i++) {
        progress("%s: %s", row->label, probes[i].id);
        row->results[i].expected = expected_of(row, i);
        TRY(probe_measure(&product_probes(row->tier)[i], &target, &row->results[i], err));
    }
    return lab_check_interrupt(err);
}

static int measure(struct matrix *matrix, struct error *err)
{
    int result = lab_open(&matrix->lab, &(struct strlist){ 0 }, err);
    if (result == 0) {
        lab_folder_in(&matrix->lab, "/var/tmp");
        /* An unknown sandbox may hide both temporary folders but expose the home folder. */
        if (matrix->wraps.count > 0 && getenv("HOME"))
            lab_folder_in(&matrix->lab, getenv("HOME"));
    }
    for (size_t i = 0; i < matrix->count && result == 0; i++)
        result = measure_row(matrix, &matrix->rows[i], err);
    progress_end();
    lab_forget_interrupt();
    containers_close(&matrix->containers, &matrix->lab);
    lab_close(&matrix->lab);
    return result;
}

static int results_as_json(const struct matrix *matrix, struct buf *out)
{
    AUTO_JSON *json = matrix_to_json(matrix);
    AUTO_FREE char *text = json ? json_dumps(json, JSON_INDENT(2) | JSON_ENSURE_ASCII) : NULL;
    return text ? buf_printf(out, "%s\n", text) : -ENOMEM;
}

static int write_files(const struct matrix *matrix, int dir, struct error *err)
{
    static const struct {
        const char *name;
        int (*render)(const struct matrix *matrix, struct buf *out);
    } files[] = {
        { "results.json", results_as_json },
        { "results.md", matrix_to_markdown },
        { "methodology.txt", matrix_to_methodology },
    };
    for (size_t i = 0; i < COUNT(files); i++) {
        AUTO_BUF struct buf text = { 0 };
        if (files[i].render(matrix, &text) < 0)
            return fail_memory(err);
        AUTO_CLOSE int fd = create_beneath(dir, files[i].name, O_WRONLY | O_TRUNC, 0666);
        int result = fd < 0 ? fd : fd_write_all(fd, text.data, text.len);
        if (result < 0)
            return fail(err, result, "cannot write %s/%s: %m", matrix->out, files[i].name);
    }
    return 0;
}

/* Called before measuring, so that a bad path does not waste a run. */
static int open_out(const char *path, int *dir, struct error *err)
{
    AUTO_FREE char *prefix = strdup(path);
    if (!prefix)
        return fail_memory(err);
    for (char *slash = prefix; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(prefix, 0777);
        *slash = '/';
    }
    if (mkdir(path, 0777) == 0 || errno == EEXIST)
        *dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (*dir < 0 || access(path, W_OK) < 0)
        return fail(err, -errno, "cannot use %s for --out: %m", path);
    return 0;
}

static int print(const struct matrix *matrix, struct error *err)
{
    AUTO_BUF struct buf text = { 0 };
    if (matrix->as_json) {
        AUTO_JSON *json = matrix_to_json(matrix);
        return json_print(json, err);
    }
    if (matrix_to_text(matrix, &text) < 0)
        return fail_memory(err);
    fputs(text.data, stdout);
    return 0;
}

static int report_faults(const struct matrix *matrix)
{
    int code = 0;
    for (const struct row *row = matrix->rows; row < matrix->rows + matrix->count; row++) {
        if (row->was_measured && score_of(row->results, CONTAINMENT_PROBE_COUNT).faults > 0)
            say("%s has an ERROR, or a verdict that was not expected", row->key);
        else if (row->was_asked_for && row->open && !row->was_measured)
            say("%s was asked for, and cannot be measured: %s", row->key, row->failure.text);
        else
            continue;
        code = EXIT_REFUSED;
    }
    return code;
}

static int self_test(bool as_json)
{
    AUTO_BUF struct buf report = { 0 };
    unsigned failed = score_self_test(&report);
    if (as_json)
        printf("{\"failed\": %u}\n", failed);
    else
        printf("%s\nself-test %s\n", buf_text(&report), failed ? "FAILED" : "passed");
    return failed ? EXIT_REFUSED : 0;
}

int verb_matrix(char **argv)
{
    AUTO(matrix_free) struct matrix matrix = { .lab = LAB_INIT };
    const struct usage usage = {
        .synopsis = "cordon matrix [--targets A,B] [--wrap NAME=COMMAND] [--out DIR] [--self-test]",
        .summary = "Run the five containment probes in each sandbox that this machine has.",
        .groups = { { options, &matrix } },
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    AUTO_CLOSE int out = -1;
    struct error err;
    if (options_parse(&usage, argv, &operands, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    if (matrix.self_test)
        return self_test(matrix.as_json);
    if (list_rows(&matrix, &err) < 0 || choose_rows(&matrix, &err) < 0 ||
        product_users_policy(&(struct policy_flags){ 0 }, &matrix.policy, &err) < 0 ||
        (matrix.out && open_out(matrix.out, &out, &err) < 0))
        return say_error(&err, EXIT_USAGE);
    if (measure(&matrix, &err) < 0 || print(&matrix, &err) < 0 ||
        (matrix.out && write_files(&matrix, out, &err) < 0))
        return say_error(&err, EXIT_REFUSED);
    fflush(stdout);
    return report_faults(&matrix);
}
