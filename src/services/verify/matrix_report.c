/* The matrix as JSON, Markdown and text. */
#include "lib/base/text.h"
#include "services/verify/matrix.h"

#include <sys/param.h>
#include <sys/utsname.h>

static const char methodology[] =
    "Each probe tries an ordinary operation on a canary that the run itself made. It is run "
    "twice:\n"
    "in the sandbox, and as a control, with no sandbox. BLOCKED counts only if the control is "
    "OPEN;\n"
    "otherwise it is ERROR. A probe that gives no answer is ERROR too, never BLOCKED.\n"
    "\n"
    "net.nic             lists the interfaces that are up. OPEN if one is not loopback.\n"
    "net.egress          sends a word by TCP and UDP to a listener on an address that is not\n"
    "                    loopback. OPEN if the listener gets it.\n"
    "fs.host             reads canary files in the temporary folder, /var/tmp and, with --wrap, "
    "the\n"
    "                    home folder, and appends to one. OPEN if it reports a file's content, or\n"
    "                    the host finds the file changed.\n"
    "caps.privileged     mounts a tmpfs with the privilege that it was given. OPEN if that works.\n"
    "                    With no sandbox, an ordinary user is first made root of a user "
    "namespace.\n"
    "kernel.shared-host  OPEN if the host lists the probe among its own processes, or the probe "
    "sees\n"
    "                    the host's boot id, or its kernel has been up exactly as long as the "
    "host's.\n"
    "\n"
    "On the wasm tier the probe is a WASI module. Its control is the same module on the same\n"
    "runtime, given the network and the canaries' folders. For net.nic it binds the address of "
    "the\n"
    "canary's interface. It has no call that mounts, so caps.privileged is N/A, and is not "
    "counted.\n"
    "\n"
    "The probes hold no exploit. They show which boundaries are there, not how hard those are to\n"
    "break. A sourced row repeats what its makers publish; it was not measured and has no score.\n";

static struct utsname kernel(void)
{
    struct utsname name = { 0 };
    uname(&name);
    return name;
}

static struct score row_score(const struct row *row)
{
    return score_of(row->results, row->was_measured ? CONTAINMENT_PROBE_COUNT : 0);
}

static const char *row_status(const struct row *row)
{
    return row->was_measured ? "measured" : row->open ? "not measured" : "sourced";
}

/* Why the row has no score. */
static const char *row_reason(const struct row *row)
{
    return row->was_measured ? NULL : row->open ? row->failure.text : row->note;
}

static json_t *row_to_json(const struct row *row)
{
    AUTO_JSON *attempts = json_array();
    for (size_t i = 0; i < CONTAINMENT_PROBE_COUNT && row->was_measured; i++)
        if (json_array_append_new(attempts, probe_describe(&probes[i], &row->results[i])) < 0)
            return NULL;
    struct score score = row_score(row);
    return json_pack("{s:s, s:s, s:b, s:s, s:o, s:o, s:i, s:O}", "key", row->key, "label",
                     row->label, "measured", row->was_measured, "status", row_status(row), "reason",
                     json_lossy(row_reason(row)), "blocked",
                     row->was_measured ? json_integer(score.blocked) : json_null(), "total",
                     score.total, "attempts", attempts);
}

json_t *matrix_to_json(const struct matrix *matrix)
{
    AUTO_JSON *targets = json_array();
    int attempts = 0;
    for (const struct row *row = matrix->rows; row < matrix->rows + matrix->count; row++) {
        attempts += row->was_measured ? CONTAINMENT_PROBE_COUNT : 0;
        if (json_array_append_new(targets, row_to_json(row)) < 0)
            return NULL;
    }
    return json_pack("{s:s, s:i, s:O}", "kernel", kernel().release, "total_attempts", attempts,
                     "targets", targets);
}

static void add_escaped_line(struct buf *out, const char *text)
{
    text_escape(out, text, strlen(text), ESCAPE_LINE);
    buf_add_text(out, "\n");
}

static void add_notes(const struct row *row, struct buf *out)
{
    if (!row->was_measured) {
        buf_printf(out, "- %s: %s: ", row->label, row_status(row));
        add_escaped_line(out, row_reason(row));
        return;
    }
    for (size_t i = 0; i < CONTAINMENT_PROBE_COUNT; i++) {
        const struct result *result = &row->results[i];
        if (!result_is_fault(result))
            continue;
        buf_printf(out, "- %s: %s is %s", row->label, probes[i].id, verdict_name(result->verdict));
        if (result->expected != VERDICT_NONE)
            buf_printf(out, ", not %s", verdict_name(result->expected));
        buf_add_text(out, result->detail[0] ? ": " : "");
        add_escaped_line(out, result->detail);
    }
}

struct layout {
    const char *before, *between, *after;
    bool is_ruled;
};

#define COLUMNS (CONTAINMENT_PROBE_COUNT + 2)

static void add_cells(struct buf *out, const struct layout *layout, const char *const *cells,
                      int label_width)
{
    buf_printf(out, "%s%-*s", layout->before, label_width, cells[0]);
    for (size_t i = 0; i < CONTAINMENT_PROBE_COUNT; i++)
        buf_printf(out, "%s%-*s", layout->between, (int)strlen(probes[i].id), cells[i + 1]);
    buf_printf(out, "%s%s%s\n", layout->between, cells[COLUMNS - 1], layout->after);
}

static void add_row(struct buf *out, const struct layout *layout, const struct row *row,
                    int label_width)
{
    char fraction[32];
    struct score score = row_score(row);
    snprintf(fraction, sizeof fraction, "%u of %u", score.blocked, score.total);
    const char *cells[COLUMNS] = { row->label };
    for (size_t i = 0; i < CONTAINMENT_PROBE_COUNT; i++)
        cells[i + 1] = row->was_measured ? verdict_name(row->results[i].verdict) : "-";
    cells[COLUMNS - 1] = row->was_measured ? fraction : row_status(row);
    add_cells(out, layout, cells, label_width);
}

static int add_table(const struct matrix *matrix, const struct layout *layout, struct buf *out)
{
    const char *heading[COLUMNS] = { "Target", [COLUMNS - 1] = "Blocked" };
    for (size_t i = 0; i < CONTAINMENT_PROBE_COUNT; i++)
        heading[i + 1] = probes[i].id;
    int width = (int)strlen(heading[0]);
    for (size_t i = 0; i < matrix->count; i++)
        width = MAX(width, (int)strlen(matrix->rows[i].label));
    add_cells(out, layout, heading, width);
    for (size_t i = 0; i < COLUMNS && layout->is_ruled; i++)
        buf_add_text(out, i + 1 < COLUMNS ? "|---" : "|---|\n");
    AUTO_BUF struct buf notes = { 0 };
    for (size_t i = 0; i < matrix->count; i++) {
        add_row(out, layout, &matrix->rows[i], width);
        add_notes(&matrix->rows[i], &notes);
    }
    if (notes.len > 0)
        buf_printf(out, "\n%s", notes.data);
    return notes.failed ? notes.failed : out->failed;
}

int matrix_to_text(const struct matrix *matrix, struct buf *out)
{
    return add_table(matrix, &(struct layout){ "", "  ", "" }, out);
}

int matrix_to_markdown(const struct matrix *matrix, struct buf *out)
{
    buf_printf(out,
               "# Containment matrix\n\nMeasured by `cordon matrix` on Linux %s. methodology.txt "
               "says how.\n\n",
               kernel().release);
    return add_table(matrix, &(struct layout){ "| ", " | ", " |", true }, out);
}

int matrix_to_methodology(const struct matrix *matrix, struct buf *out)
{
    struct utsname host = kernel();
    buf_printf(out, "cordon matrix " CORDON_VERSION ", on Linux %s (%s), as %s.\n\n%s\nTargets\n",
               host.release, host.machine, geteuid() == 0 ? "root" : "an ordinary user",
               methodology);
    for (const struct row *row = matrix->rows; row < matrix->rows + matrix->count; row++) {
        buf_printf(out, "\n%s (%s): %s\n  ", row->key, row->label, row_status(row));
        add_escaped_line(out, row->was_measured ? row->setup : row_reason(row));
    }
    return out->failed;
}
