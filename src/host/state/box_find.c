/* Reading boxes' records: listing boxes, and finding one by its name, its id or its workspace. */
#include "host/state/box.h"
#include "lib/base/folder.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <sys/stat.h>

void box_take(struct box *to, struct box *from)
{
    box_close(to);
    *to = *from;
    *from = (struct box)BOX_INIT;
}

time_t box_last_saved(const struct box *box)
{
    struct stat status;
    return fstatat(box->fd, BOX_RECORD, &status, 0) == 0 ? status.st_mtime : time(NULL);
}

static int box_load(int boxes, const char *id, struct box *box, struct error *err)
{
    box->fd = open_beneath(boxes, id, O_RDONLY | O_DIRECTORY);
    if (box->fd == -ENOTDIR || text_copy(box->id, sizeof box->id, id) < 0)
        return fail(err, -ENOENT, "there is no box %s", id);
    if (box->fd < 0)
        return fail(err, box->fd, "cannot open its folder: %m");
    AUTO_JSON *record = NULL;
    TRY(json_read_file(box->fd, BOX_RECORD, &record, err));
    const json_t *fork = json_object_get(record, "fork");
    const char *name, *tier, *workspace;
    int has_snapshot;
    json_int_t created, uid;
    if (json_unpack(record, "{s:s, s:s, s:s, s:b, s:I, s:i, s:I}", "name", &name, "tier", &tier,
                    "workspace", &workspace, "has_snapshot", &has_snapshot, "created", &created,
                    "exit_code", &box->exit_code, "uid", &uid) < 0 ||
        text_copy(box->name, sizeof box->name, name) < 0 ||
        text_copy(box->tier, sizeof box->tier, tier) < 0 ||
        text_copy(box->ancestor, sizeof box->ancestor, json_text_or_empty(fork, "ancestor")) < 0 ||
        text_copy(box->setup, sizeof box->setup, json_text_or_empty(record, "setup")) < 0 ||
        text_copy(box->image, sizeof box->image, json_text_or_empty(record, "image")) < 0)
        return fail(err, -EBADMSG, BOX_RECORD " is damaged");
    box->has_snapshot = has_snapshot;
    box->emulates = json_true_at(record, "emulates");
    box->is_half_made = json_true_at(record, "half_made");
    box->inherited_applies = (size_t)json_int_at(fork, "applies");
    box->is_throwaway = json_true_at(fork, "throwaway");
    box->created = created;
    box->copied = json_int_at(record, "copied") ?: created;
    box->order = json_int_at(record, "order") ?: created;
    box->uid = (uid_t)uid;
    box->workspace = strdup(workspace);
    return box->workspace ? 0 : fail_memory(err);
}

/* Removes a box whose creator ended before the first run, so that it holds no work. True if so. */
static bool remove_if_abandoned(const struct state *state, struct box *box)
{
    if (!box->is_half_made || box_is_running(box) || box_claim(box, NULL) < 0)
        return false;
    /* Read the record again: the box may have been completed, and have run, before the claim. */
    AUTO_JSON *record = NULL;
    bool is_abandoned = json_read_file(box->fd, BOX_RECORD, &record, NULL) == 0 &&
                        json_true_at(record, "half_made");
    if (is_abandoned)
        box_destroy(state, box, NULL);
    box->is_half_made = is_abandoned;
    close_fd(&box->lock);
    return is_abandoned;
}

/* The boxes' records. Their folders are not kept open. */
struct box_list {
    struct box *boxes;
    size_t count;
};

static void box_list_free(struct box_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        box_close(&list->boxes[i]);
    free(list->boxes);
}

static int newest_first(const void *one, const void *other)
{
    const struct box *a = one, *b = other;
    return (a->order < b->order) - (a->order > b->order);
}

static int box_list(const struct state *state, const char *folder, int boxes, struct box_list *list,
                    struct error *err)
{
    AUTO_STRLIST struct strlist ids = { 0 };
    int result = folder_list(boxes, &ids);
    if (result < 0)
        return fail(err, result, "cannot list the boxes: %m");
    for (size_t i = 0; i < ids.count; i++) {
        struct box *box = ARRAY_APPEND(list->boxes, list->count);
        if (!box)
            return fail_memory(err);
        *box = (struct box)BOX_INIT;
        struct error why;
        result = box_load(boxes, ids.items[i], box, &why);
        if (error_is_shortage(result))
            return fail(err, result, "cannot list the boxes: %m");
        /* A folder with no record is a box that is being made or removed. */
        if (result < 0 && result != -ENOENT)
            say("passing over %s/%s/%s: %s", state->path, folder, ids.items[i], why.text);
        if (result < 0 || remove_if_abandoned(state, box))
            box_close(&list->boxes[--list->count]);
        close_fd(&box->fd);
    }
    if (list->count > 1)
        qsort(list->boxes, list->count, sizeof *list->boxes, newest_first);
    return 0;
}

int box_each(const struct state *state, box_visitor *visit, void *context, struct error *err)
{
    return box_each_in(state, BOXES_FOLDER, visit, context, err);
}

int box_each_in(const struct state *state, const char *folder, box_visitor *visit, void *context,
                struct error *err)
{
    AUTO_CLOSE int boxes = state_folder(state, folder, err);
    TRY(boxes);
    AUTO(box_list_free) struct box_list list = { 0 };
    TRY(box_list(state, folder, boxes, &list, err));
    for (size_t i = 0; i < list.count; i++) {
        struct box *box = &list.boxes[i];
        box->fd = open_beneath(boxes, box->id, O_RDONLY | O_DIRECTORY);
        if (box->fd == -ENOENT) /* it has just been removed */
            continue;
        if (box->fd < 0)
            return fail(err, box->fd, "cannot open box %s: %m", box->name);
        TRY(visit(context, box, err));
        box_close(box);
    }
    return 0;
}

typedef bool box_test(const struct box *box, const char *word);

static bool is_named(const struct box *box, const char *word)
{
    return text_equal(box->name, word);
}

static bool has_id_prefix(const struct box *box, const char *word)
{
    return word[0] && text_after(box->id, word);
}

static bool works_on(const struct box *box, const char *word)
{
    return text_equal(box->workspace, word) && !box->is_throwaway;
}

struct search {
    box_test *test;
    const char *word;
    struct box *found;
    box_preference *is_better; /* NULL to choose the newest match */
    int matches;
};

static int keep_best_match(void *context, struct box *box, struct error *err)
{
    struct search *search = context;
    if (search->test(box, search->word) &&
        (search->matches++ == 0 || (search->is_better && search->is_better(box, search->found))))
        box_take(search->found, box);
    return 0;
}

/* Moves the best match into `found`. An id prefix must match only one box. */
static int search_in(const struct state *state, const char *folder, struct search search,
                     struct error *err)
{
    TRY(box_each_in(state, folder, keep_best_match, &search, err));
    if (search.matches == 0)
        return fail(err, -ENOENT, "there is no box '%s'; `cordon ps --all` lists them",
                    search.word);
    if (search.matches > 1 && search.test == has_id_prefix)
        return fail(err, -EINVAL, "%d boxes have an id that starts with '%s'; give more of it",
                    search.matches, search.word);
    return 0;
}

int box_find_named(const struct state *state, const char *name, struct box *box, struct error *err)
{
    return search_in(state, BOXES_FOLDER, (struct search){ is_named, name, box }, err);
}

int box_find_in(const struct state *state, const char *folder, const char *word,
                box_preference *is_better, struct box *box, struct error *err)
{
    int result = search_in(state, folder, (struct search){ is_named, word, box, is_better }, err);
    if (result != -ENOENT)
        return result;
    return search_in(state, folder, (struct search){ has_id_prefix, word, box }, err);
}

int box_find(const struct state *state, const char *word, struct box *box, struct error *err)
{
    return box_find_in(state, BOXES_FOLDER, word, NULL, box, err);
}

int box_find_newest(const struct state *state, const char *workspace, struct box *box,
                    struct error *err)
{
    int result = search_in(state, BOXES_FOLDER, (struct search){ works_on, workspace, box }, err);
    if (result == -ENOENT)
        return fail(err, result, "no box has worked on %s; name one from `cordon ps --all`",
                    workspace);
    return result;
}

int box_open(const struct state *state, const char *id, struct box *box, struct error *err)
{
    AUTO_CLOSE int boxes = state_folder(state, BOXES_FOLDER, err);
    return boxes < 0 ? boxes : box_load(boxes, id, box, err);
}

json_t *box_describe(const struct box *box)
{
    bool running = box_is_running(box);
    json_t *code =
        running || box->exit_code == NO_EXIT_CODE ? json_null() : json_integer(box->exit_code);
    return json_pack("{s:s, s:s, s:s, s:s, s:s, s:o, s:I}", "id", box->id, "name", box->name,
                     "tier", box->tier, "state", running ? "running" : "stopped", "workspace",
                     box->workspace, "exit_code", code, "created",
                     (json_int_t)(box->created / 1000000));
}
