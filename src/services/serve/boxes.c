#include "services/serve/boxes.h"

#include "host/control/control.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/link/control.h"
#include "services/serve/delegate.h"
#include "services/serve/narrow.h"

#include <pthread.h>
#include <sys/mman.h>
#include <time.h>

#define RECORD_VERSION 1
#define RECORD_MAX (256 * KIB)

/* Boxes that this process is starting. Their records name its instance under "starting", and it
 * ignores those until it has taken that key out, so that no box counts twice. To any later server
 * they are ordinary records. */
static size_t starting;
/* Held to count the boxes, and to move one from STARTING to its record. */
static pthread_mutex_t counting = PTHREAD_MUTEX_INITIALIZER;

void served_close(struct served *served)
{
    box_close(&served->box);
    json_decref(take_ptr(&served->record));
}

/* A record that cannot be read, or a workspace that is no longer given, keeps clients out. */
static int read_record(const struct offer *offer, const struct box *box, json_t **own,
                       struct error *err)
{
    AUTO_JSON *record = NULL;
    int result = json_read_file(box->fd, SERVED_RECORD, &record, err);
    if (result < 0)
        return error_is_shortage(result) ? result : 0;
    const char *maker = json_text_at(record, "by");
    if (json_int_at(record, "version") == RECORD_VERSION && maker &&
        text_equal(maker, offer->name) && json_int_at(record, "starting") != offer->instance &&
        (!box->has_snapshot || strlist_has(&offer->workspaces, box->workspace)))
        *own = take_ptr(&record);
    return 0;
}

static int complete_record(const struct offer *offer, json_t *record, struct error *err)
{
    json_t *own = json_pack("{s:i, s:s, s:I}", "version", RECORD_VERSION, "by", offer->name,
                            "started", (json_int_t)time(NULL));
    if (json_object_update_new(record, own) < 0)
        return fail_memory(err);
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
int served_mark(const struct offer *offer, struct served *served, json_t *record, struct error *err)
{
    TRY(complete_record(offer, record, err));
    if (json_object_get(record, "deadline"))
        TRY(control_stop_at(&served->box, json_int_at(record, "deadline"), err));
    return save_record(served, record, err);
}

void served_release(const struct served *served)
{
    unlinkat(served->box.fd, SERVED_RECORD, 0);
}

int served_find(const struct offer *offer, const char *word, bool any_box, struct served *served,
                struct error *err)
{
    int result = box_find(&offer->state, word, &served->box, err);
    if (result == 0)
        result = read_record(offer, &served->box, &served->record, err);
    if (error_is_shortage(result))
        return result;
    /* One sentence for all, so that a client learns nothing of the owner's boxes. */
    if (result < 0 || (!text_equal(word, served->box.id) && !text_equal(word, served->box.name)) ||
        (!any_box && (!served->record || served_is_spare(served))))
        return fail(err, -ENOENT, "there is no box '%.100s'", word);
    return 0;
}

struct served_walk {
    const struct offer *offer;
    served_visitor *visit;
    void *context;
};

static int visit_served(void *context, struct box *box, struct error *err)
{
    const struct served_walk *walk = context;
    AUTO_SERVED struct served served = SERVED_INIT;
    box_take(&served.box, box);
    TRY(read_record(walk->offer, &served.box, &served.record, err));
    return walk->visit(walk->context, &served, err);
}

int served_each(const struct offer *offer, served_visitor *visit, void *context, struct error *err)
{
    return box_each(&offer->state, visit_served, &(struct served_walk){ offer, visit, context },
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

/* A client never names a box: with the name of one of the owner's, `run` would start that again. */
static int start_box(const struct offer *offer, const struct order *order, struct box *box,
                     struct error *err)
{
    AUTO_STRLIST struct strlist words = { 0 };
    AUTO_CLOSE int narrowing = -1, record = -1;
    strlist_add_all(&words, WORDS("run", "--detach"));
    strlist_add_all(&words, offer->run_options.items);
    strlist_addf(&words, "--workspace=%s", order->workspace ? order->workspace : offer->blank);
    strlist_addf(&words, "--workspace-mode=%s", order->workspace ? "snapshot" : "none");
    if (json_object_size(order->wishes) > 0) {
        AUTO_JSON *policy = NULL;
        TRY(narrow_policy(offer, order->workspace, order->wishes, &policy, &words, err));
        TRY(write_to_memory(policy, &narrowing, err));
        strlist_add(&words, "--policy=/dev/fd/3");
    }
    AUTO_JSON *first_record = json_copy(order->record);
    if (json_object_set_new(first_record, "starting", json_integer(offer->instance)) < 0)
        return fail_memory(err);
    TRY(write_to_memory(first_record, &record, err));
    if (strlist_add_all(&words, WORDS("--served=/dev/fd/4", "--", BOX_INIT_PATH, "idle")) < 0)
        return fail_memory(err);
    AUTO_BUF struct buf name = { 0 };
    if (cordon_run(words.items, (const int[]){ narrowing, record }, &name, err) != 0)
        return fail_within(err, "the box did not start");
    if (name.len > 0)
        name.data[name.len - 1] = '\0';
    return box_find_named(&offer->state, buf_text(&name), box, err);
}

static int count_box(void *count, struct served *served, struct error *err)
{
    *(size_t *)count += served->record != NULL;
    return 0;
}

static int take_place(const struct offer *offer, struct error *err)
{
    pthread_mutex_lock(&counting);
    size_t count = starting;
    int result = served_each(offer, count_box, &count, err);
    if (result == 0 && count >= offer->boxes_max)
        result = fail(err, -EUSERS, "there are already %zu boxes, running or stopped; remove one",
                      offer->boxes_max);
    starting += result == 0;
    pthread_mutex_unlock(&counting);
    return result;
}

int served_create(const struct offer *offer, const struct order *order, struct served *served,
                  struct error *err)
{
    if (order->workspace && !strlist_has(&offer->workspaces, order->workspace))
        return fail(err, -EPERM,
                    "the workspace must be one that the server was given with --workspace, by its "
                    "real path");
    TRY(complete_record(offer, order->record, err));
    TRY(take_place(offer, err));
    int started = start_box(offer, order, &served->box, err);
    pthread_mutex_lock(&counting);
    int result = started < 0 ? started : save_record(served, order->record, err);
    starting--;
    pthread_mutex_unlock(&counting);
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
    if (json_object_set_new(served->record, "deadline", json_integer(deadline)) < 0)
        return fail_memory(err);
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

int served_remove_expired(const struct offer *offer, struct error *err)
{
    return served_each(offer, remove_if_expired, NULL, err);
}
