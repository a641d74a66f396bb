#include "cli/ps_survey.h"

#include "host/audit/audit_read.h"
#include "host/diff/change_scan.h"
#include "host/diff/disk_use.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <sys/file.h>

#define COUNT_PATIENCE_S 5
#define SIZE_PATIENCE_S 60
/* With fewer, the programs of a walk would fail, and that would seem to be the box's fault. */
#define DESCRIPTORS_NEEDED 32
/* A figure that could not be had is a negative errno. */
#define UNKNOWN (-ENODATA)

/* A kept count holds while this text stays the same. A verb that writes into a stopped box claims
 * it, which removes the count. Any other, such as `apply`, adds to its log or its folder. */
static char *stamp_of(const struct state *state, const struct box *box)
{
    struct stat folder;
    if (box_is_running(box) || fstat(box->fd, &folder) < 0)
        return NULL;
    return text_format("%ju %jd ", (uintmax_t)audit_size(state, box->id),
                       (intmax_t)version_of(&folder).ctime);
}

static int64_t kept_count(const struct state *state, const struct box *box)
{
    AUTO_FREE char *stamp = stamp_of(state, box);
    AUTO_BUF struct buf kept = { 0 };
    uint64_t files;
    if (!stamp || file_read(box->fd, CHANGE_COUNT_FILE, &kept) < 0)
        return UNKNOWN;
    const char *number = text_after(buf_text(&kept), stamp);
    return number && parse_number(number, INT64_MAX, &files) == 0 ? (int64_t)files : UNKNOWN;
}

/* The file is made before the stamp is taken, and written in place, so that it changes no stamp. */
static int64_t count_and_keep(const struct state *state, const struct box *box)
{
    AUTO_CLOSE int kept = create_beneath(box->fd, CHANGE_COUNT_FILE, O_WRONLY | O_TRUNC, 0600);
    AUTO_FREE char *stamp = stamp_of(state, box);
    AUTO(change_scan_free) struct change_scan scan = { 0 };
    struct error err;
    TRY(change_scan_run(state, box, CHANGE_SCAN_COUNT, false, NULL, &scan, &err));
    if (stamp)
        dprintf(kept, "%s%ju", stamp, (uintmax_t)scan.files);
    return (int64_t)scan.files;
}

static int64_t measure_size(const struct box *box)
{
    uint64_t used;
    struct error err;
    return box_disk_use(box, &used, &err) < 0 ? UNKNOWN : (int64_t)used;
}

/* The shared lock on the box's folder keeps a removal from meeting a new file there. */
static _Noreturn void walk(const struct survey *survey, const struct box *box, int64_t files,
                           int out)
{
    signals_reset();
    alarm(COUNT_PATIENCE_S);
    AUTO_CLOSE int hold = open_beneath(box->fd, ".", O_RDONLY | O_DIRECTORY);
    if (files == UNKNOWN && flock(hold, LOCK_SH | LOCK_NB) == 0)
        files = count_and_keep(survey->state, box);
    close_fd(&hold);
    fd_write_all(out, &files, sizeof files);
    alarm(SIZE_PATIENCE_S);
    int64_t size = survey->with_size ? measure_size(box) : UNKNOWN;
    _exit(fd_write_all(out, &size, sizeof size) < 0);
}

static void set_figure(json_t *row, const char *key, int64_t figure)
{
    json_object_set_new(row, key, figure < 0 ? json_null() : json_integer(figure));
}

static void collect(const struct survey *survey, struct survey_child *child)
{
    static const char *const keys[] = { "changes", "size" };
    if (child->pid == 0)
        return;
    for (size_t i = 0; i < (survey->with_size ? 2 : 1); i++) {
        int64_t figure;
        if (fd_read_exactly(child->figures, &figure, sizeof figure) < 0)
            figure = UNKNOWN;
        set_figure(child->row, keys[i], figure);
    }
    spawn_kill(&child->pid);
    close_fd(&child->figures);
}

int survey_add(struct survey *survey, const struct box *box, json_t *row, struct error *err)
{
    int64_t files = box->is_half_made ? 0 : kept_count(survey->state, box);
    set_figure(row, "changes", files);
    if (files != UNKNOWN && !survey->with_size)
        return 0;
    if (getdtablesize() < DESCRIPTORS_NEEDED)
        return fail(err, -EMFILE, "cannot look at box %s: %m", box->name);
    struct survey_child *child = &survey->children[survey->started++ % SURVEYS_AT_ONCE];
    collect(survey, child);
    AUTO_CLOSE int figures = -1, out = -1;
    pid_t pid = fd_pipe(&figures, &out) < 0 ? -1 : fork();
    if (pid < 0)
        return fail(err, -errno, "cannot look at box %s: %m", box->name);
    if (pid == 0)
        walk(survey, box, files, out);
    *child = (struct survey_child){ pid, take_fd(&figures), row };
    return 0;
}

void survey_finish(struct survey *survey)
{
    for (size_t i = 0; i < SURVEYS_AT_ONCE; i++)
        collect(survey, &survey->children[i]);
}
