#include "services/serve/boxes.h"

#include "host/control/control.h"
#include "lib/base/text.h"
#include "lib/link/control.h"
#include "services/serve/delegate.h"
#include "services/serve/narrow.h"

#include <pthread.h>
#include <sys/mman.h>
#include <time.h>

#define RECORD_VERSION 1
#define RECORD_MAX (256 * KIB)

/* How many boxes this process is starting. Their records hold its `instance` under "starting". It
 * ignores such a record until it has removed that key, so that no box counts twice. A later server
 * treats them as ordinary records. */
static size_t starting;
/* Held while counting boxes, and while a box moves from `starting` to being counted by record. */
static pthread_mutex_t count_lock = PTHREAD_MUTEX_INITIALIZER;

void served_close(struct served *served)
{
    box_close(&served->box);
    json_decref(take_ptr(&served->record));
}

/* Leaves *OWN as NULL, which keeps clients out, if the record cannot be read or the box's workspace
 * is no longer served. */
static int read_record(const struct serve_config *config, const struct box *box, json_t **own,
                       struct error *err)
{
    AUTO_JSON *record = NULL;
    int result = json_read_file(box->fd, SERVED_RECORD, &record, err);
    if (result < 0)
        return error_is_shortage(result) ? result : 0;
    if (json_int_at(record, "version") == RECORD_VERSION &&
        text_equal(json_text_or_empty(record, "by"), config->name) &&
        json_int_at(record, "starting") != config->instance &&
        (!box->has_snapshot || strlist_has(&config->workspaces, box->workspace)))
        *own = take_ptr(&record);
    return 0;
}

static int complete_record(const struct serve_config *config, json_t *record, struct error *err)
{
    json_object_update_new(record, json_pack("{s:i, s:s, s:I}", "version", RECORD_VERSION, "by",
                                             config->name, "started", (json_int_t)time(NULL)));
    if (json_dumpb(record, NULL, 0, JSON_COMPACT) > RECORD_MAX)
        return fail(err, -EMSGSIZE, "a box's variables and metadata may take 256 KiB in all");
    return 0;
}

static int save_record(struct served *served, json_t *record, struct error *err)
{
    json_incref(record);
    json_decref(served->record);
    served->record = record;
    return json_write_file(served->box.fd, SERVED_RECORD, record, SURVIVES_KILL, err);
}

/* The monitor is told first, so that no record shows a deadline that is not enforced. */
int served_assign(const struct serve_config *config, struct served *served, json_t *record,
                  struct error *err)
{
    TRY(complete_record(config, record, err));
    if (json_object_get(record, "deadline"))
        TRY(control_stop_at(&served->box, json_int_at(record, "deadline"), err));
    return save_record(served, record, err);
}

void served_release(const struct served *served)
{
    unlinkat(served->box.fd, SERVED_RECORD, 0);
}

int served_find(const struct serve_config *config, const char *word, bool any_box,
                struct served *served, struct error *err)
{
    int result = box_find(&config->state, word, &served->box, err);
    if (result == 0)
        result = read_record(config, &served->box, &served->record, err);
    if (error_is_shortage(result))
        return result;
    /* Every failure has the same message, so that a client learns nothing of the owner's boxes. */
    if (result < 0 || (!text_equal(word, served->box.id) && !text_equal(word, served->box.name)) ||
        (!any_box && (!served->record || served_is_spare(served))))
        return fail(err, -ENOENT, "there is no box '%.100s'", word);
    return 0;
}

struct served_walk {
    const struct serve_config *config;
    served_visitor *visit;
    void *context;
};

static int visit_served(void *context, struct box *box, struct error *err)
{
    const struct served_walk *walk = context;
    AUTO_SERVED struct served served = SERVED_INIT;
    box_take(&served.box, box);
    TRY(read_record(walk->config, &served.box, &served.record, err));
    return walk->visit(walk->context, &served, err);
}

int served_each(const struct serve_config *config, served_visitor *visit, void *context,
                struct error *err)
{
    return box_each(&config->state, visit_served, &(struct served_walk){ config, visit, context },
                    err);
}

json_t *served_describe(const struct served *served)
{
    AUTO_JSON *box = box_describe(&served->box);
    json_t *metadata = json_object_get(served->record, "metadata");
    json_t *more = json_pack("{s:b, s:b, s:o, s:O?}", "served", served->record != NULL, "snapshot",
                             served->box.has_snapshot, "metadata",
                             metadata ? json_incref(metadata) : json_object(), "deadline",
                             json_object_get(served->record, "deadline"));
    return json_object_update_new(box, more) < 0 ? NULL : take_ptr(&box);
}

static int write_to_memory(const json_t *value, int *fd, struct error *err)
{
    *fd = memfd_create("client", MFD_CLOEXEC);
    if (*fd < 0 || json_dumpfd(value, *fd, JSON_COMPACT) < 0)
        return fail(err, -EIO, "cannot write down the client's request");
    return 0;
}

/* A client never chooses the name: given the name of an owner's box, `run` would restart it. */
static int start_box(const struct serve_config *config, const struct box_spec *spec,
                     struct box *box, struct error *err)
{
    AUTO_STRLIST struct strlist args = { 0 };
    AUTO_CLOSE int narrowing = -1, record = -1;
    strlist_add_all(&args, WORDS("run", "--detach"));
    strlist_add_all(&args, config->run_options.items);
    strlist_addf(&args, "--workspace=%s", spec->workspace ?: config->empty_workspace);
    strlist_addf(&args, "--workspace-mode=%s", spec->workspace ? "snapshot" : "none");
    if (json_object_size(spec->restrictions) > 0) {
        AUTO_JSON *policy = NULL;
        TRY(narrow_policy(config, spec->workspace, spec->restrictions, &policy, &args, err));
        TRY(write_to_memory(policy, &narrowing, err));
        strlist_add(&args, "--policy=/dev/fd/3");
    }
    AUTO_JSON *first_record = json_copy(spec->record);
    json_object_set_new(first_record, "starting", json_integer(config->instance));
    TRY(write_to_memory(first_record, &record, err));
    strlist_add(&args, "--served=/dev/fd/4");
    if (strlist_add_all(&args, WORDS("--", BOX_INIT_PATH, "idle")) < 0)
        return fail_memory(err);
    AUTO_BUF struct buf name = { 0 };
    if (cordon_run(args.items, (const int[]){ -1, narrowing, record }, &name, err) != 0)
        return fail_within(err, "the box did not start");
    if (name.len > 0)
        name.data[name.len - 1] = '\0';
    return box_find_named(&config->state, buf_text(&name), box, err);
}

static int count_box(void *count, struct served *served, struct error *err)
{
    *(size_t *)count += served->record != NULL;
    return 0;
}

static int reserve_slot(const struct serve_config *config, struct error *err)
{
    pthread_mutex_lock(&count_lock);
    size_t count = starting;
    int result = served_each(config, count_box, &count, err);
    if (result == 0 && count >= config->boxes_max)
        result = fail(err, -EUSERS, "there are already %zu boxes, running or stopped; remove one",
                      config->boxes_max);
    starting += result == 0;
    pthread_mutex_unlock(&count_lock);
    return result;
}

int served_create(const struct serve_config *config, const struct box_spec *spec,
                  struct served *served, struct error *err)
{
    if (spec->workspace && !strlist_has(&config->workspaces, spec->workspace))
        return fail(err, -EPERM,
                    "the workspace must be one that the server was given with --workspace, by its "
                    "real path");
    TRY(complete_record(config, spec->record, err));
    TRY(reserve_slot(config, err));
    int started = start_box(config, spec, &served->box, err);
    pthread_mutex_lock(&count_lock);
    int result = started < 0 ? started : save_record(served, spec->record, err);
    starting--;
    pthread_mutex_unlock(&count_lock);
    if (started == 0 && result < 0)
        served_remove(served, true, &(struct error){ 0 });
    return result;
}

json_int_t deadline_in(json_int_t seconds)
{
    return time(NULL) + seconds + 1;
}

int served_set_deadline(struct served *served, json_int_t deadline, struct error *err)
{
    json_object_set_new(served->record, "deadline", json_integer(deadline));
    TRY(control_stop_at(&served->box, deadline, err));
    return save_record(served, served->record, err);
}

int served_remove(struct served *served, bool force, struct error *err)
{
    TRY(control_stop(&served->box, 0, err));
    return cordon_do(WORDS("rm", served->box.id, force ? "--force" : NULL), NULL, err);
}

static int remove_if_expired(void *context, struct served *served, struct error *err)
{
    if (json_object_get(served->record, "template") &&
        json_int_or(served->record, "deadline", INT64_MAX) <= time(NULL) &&
        !box_is_running(&served->box))
        served_remove(served, true, err);
    return 0;
}

int served_remove_expired(const struct serve_config *config, struct error *err)
{
    return served_each(config, remove_if_expired, NULL, err);
}
