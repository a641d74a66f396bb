#include "host/state/box.h"

#include "lib/base/folder.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <grp.h>
#include <pwd.h>
#include <sodium.h>
#include <sys/stat.h>
#include <sys/time.h>

#define ORDER_FILE "last-box"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* Above the ranges that useradd and systemd hand out, and below 2^31. Each box takes four. */
#define UNUSED_UID_FIRST 0x70000000U
#define UNUSED_UID_BLOCKS 0x00400000U

void box_close(struct box *box)
{
    close_fd(&box->lock);
    close_fd(&box->fd);
    free(take_ptr(&box->workspace));
}

void box_take(struct box *to, struct box *from)
{
    box_close(to);
    *to = *from;
    *from = (struct box)BOX_INIT;
}

int box_save(const struct box *box, struct error *err)
{
    AUTO_JSON *record = json_pack("{s:s, s:s, s:s, s:b, s:I, s:i, s:I}", "name", box->name, "tier",
                                  box->tier, "workspace", box->workspace, "has_snapshot",
                                  box->has_snapshot, "created", (json_int_t)box->created,
                                  "exit_code", box->exit_code, "uid", (json_int_t)box->uid);
    if (!record)
        return fail(err, -EINVAL, "the path %s is not valid UTF-8; rename it", box->workspace);
    if (json_object_set_new(record, "image", json_string(box->image)) < 0 ||
        json_object_set_new(record, "emulates", json_boolean(box->emulates)) < 0 ||
        (box->order != box->created &&
         json_object_set_new(record, "order", json_integer(box->order)) < 0) ||
        (box->is_half_made && json_object_set_new(record, "half_made", json_true()) < 0))
        return fail_memory(err);
    return json_write_file(box->fd, BOX_RECORD, record, SURVIVES_KILL, err);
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
    const char *name, *tier, *workspace;
    int has_snapshot;
    json_int_t created, uid;
    if (json_unpack(record, "{s:s, s:s, s:s, s:b, s:I, s:i, s:I}", "name", &name, "tier", &tier,
                    "workspace", &workspace, "has_snapshot", &has_snapshot, "created", &created,
                    "exit_code", &box->exit_code, "uid", &uid) < 0 ||
        text_copy(box->name, sizeof box->name, name) < 0 ||
        text_copy(box->tier, sizeof box->tier, tier) < 0 ||
        text_copy(box->image, sizeof box->image, json_text_or_empty(record, "image")) < 0)
        return fail(err, -EBADMSG, BOX_RECORD " is damaged");
    box->has_snapshot = has_snapshot;
    box->emulates = json_true_at(record, "emulates");
    box->is_half_made = json_true_at(record, "half_made");
    box->created = created;
    box->order = json_int_at(record, "order") ?: created;
    box->uid = (uid_t)uid;
    box->workspace = strdup(workspace);
    return box->workspace ? 0 : fail_memory(err);
}

/* Gives true if the box was half made by a process that has gone, and so holds no work. */
static bool remove_if_abandoned(const struct state *state, struct box *box)
{
    if (!box->is_half_made || box_is_running(box) || box_claim(box, NULL) < 0)
        return false;
    /* It may have been finished, and have run, since its record was read. */
    AUTO_JSON *record = NULL;
    bool is_abandoned = json_read_file(box->fd, BOX_RECORD, &record, NULL) == 0 &&
                        json_true_at(record, "half_made");
    if (is_abandoned)
        box_destroy(state, box, NULL);
    box->is_half_made = is_abandoned;
    close_fd(&box->lock);
    return is_abandoned;
}

/* Records only: no folder is open. */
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
    return text_equal(box->workspace, word);
}

struct selection {
    box_test *test;
    const char *word;
    struct box *found;
    int matches;
};

static int select_if_first(void *context, struct box *box, struct error *err)
{
    struct selection *selection = context;
    if (selection->test(box, selection->word) && selection->matches++ == 0)
        box_take(selection->found, box);
    return 0;
}

/* Moves the newest box that passes TEST into FOUND, and gives the number that pass. */
static int select_box(const struct state *state, box_test *test, const char *word,
                      struct box *found, struct error *err)
{
    struct selection selection = { test, word, found };
    TRY(box_each(state, select_if_first, &selection, err));
    if (selection.matches == 0)
        return fail(err, -ENOENT, "there is no box '%s'; `cordon ps --all` lists them", word);
    return selection.matches;
}

int box_find_named(const struct state *state, const char *name, struct box *box, struct error *err)
{
    TRY(select_box(state, is_named, name, box, err));
    return 0;
}

int box_find(const struct state *state, const char *word, struct box *box, struct error *err)
{
    int result = box_find_named(state, word, box, err);
    if (result == -ENOENT)
        result = select_box(state, has_id_prefix, word, box, err);
    if (result > 1)
        return fail(err, -EINVAL, "%d boxes have an id that starts with '%s'; give more of it",
                    result, word);
    return result < 0 ? result : 0;
}

int box_find_newest(const struct state *state, const char *workspace, struct box *box,
                    struct error *err)
{
    int result = select_box(state, works_on, workspace, box, err);
    if (result == -ENOENT)
        return fail(err, result, "no box has worked on %s; name one from `cordon ps --all`",
                    workspace);
    return result < 0 ? result : 0;
}

int box_claim(struct box *box, struct error *err)
{
    AUTO_CLOSE int fd = create_beneath(box->fd, RUN_LOCK, O_RDWR, 0600);
    if (fd < 0)
        return fail(err, fd, "cannot lock box %s: %m", box->name);
    /* Unlike flock's, this kind of lock can be tested without taking it. */
    struct flock whole = { .l_type = F_WRLCK };
    if (fcntl(fd, F_OFD_SETLK, &whole) < 0)
        return fail(err, -EBUSY, "box %s is running; `cordon stop %s` stops it", box->name,
                    box->name);
    box->lock = take_fd(&fd);
    return 0;
}

bool box_is_running(const struct box *box)
{
    AUTO_CLOSE int fd = box->lock < 0 ? open_beneath(box->fd, RUN_LOCK, O_RDONLY) : -1;
    if (fd < 0)
        return error_is_shortage(fd);
    struct flock whole = { .l_type = F_WRLCK };
    return fcntl(fd, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

uid_t box_choose_uid(void)
{
    while (geteuid() == 0) {
        uid_t uid = UNUSED_UID_FIRST + 4 * randombytes_uniform(UNUSED_UID_BLOCKS);
        if (!getpwuid(uid) && !getgrgid(uid))
            return uid;
    }
    return geteuid();
}

/* The time, unless the clock has stepped back since the last box was made. Boxes that are made at
 * once have no order, so this needs no lock. */
static int64_t next_order(const struct state *state, int64_t now)
{
    int64_t last = 0;
    AUTO_CLOSE int fd = create_beneath(state->fd, ORDER_FILE, O_RDWR, 0600);
    if (pread(fd, &last, sizeof last, 0) == sizeof last && last >= now && last < INT64_MAX)
        now = last + 1;
    (void)!pwrite(fd, &now, sizeof now, 0);
    return now;
}

static int make_box(const struct state *state, int boxes, struct box *box, struct error *err)
{
    uint8_t random[BOX_ID_LENGTH / 2];
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(box->id, sizeof box->id, random, sizeof random);
    if (!box->name[0])
        snprintf(box->name, sizeof box->name, "box-%.8s", box->id);
    struct timeval now;
    gettimeofday(&now, NULL);
    box->created = (int64_t)now.tv_sec * 1000000 + now.tv_usec;
    box->order = next_order(state, box->created);
    box->uid = box_choose_uid();
    box->fd = mkdirat(boxes, box->id, 0700) < 0
                  ? last_errno()
                  : open_beneath(boxes, box->id, O_RDONLY | O_DIRECTORY);
    if (box->fd < 0)
        return fail(err, box->fd, "cannot make the box's folder: %m");
    if (box_claim(box, err) == 0 && box_save(box, err) == 0)
        return 0;
    tree_remove(boxes, box->id);
    return error_code(err->code);
}

int box_check_name(const char *name, struct error *err)
{
    if (!name[0] || strlen(name) > BOX_NAME_MAX)
        return fail(err, -EINVAL, "a box's name has 1 to %d characters", BOX_NAME_MAX);
    if (!strchr(NAME_CHARACTERS, name[0]) || name[strspn(name, NAME_CHARACTERS "._-")])
        return fail(err, -EINVAL,
                    "'%s' cannot name a box; use letters and digits, then also '.', '_' and '-'",
                    name);
    return 0;
}

int box_lock_names(const struct state *state, struct error *err)
{
    int lock = file_lock(state->fd, "names.lock");
    return lock < 0 ? fail(err, lock, "cannot lock %s/names.lock: %m", state->path) : lock;
}

int box_create(const struct state *state, struct box *box, struct error *err)
{
    AUTO_CLOSE int boxes = state_folder(state, BOXES_FOLDER, err);
    TRY(boxes);
    if (!box->name[0])
        return make_box(state, boxes, box, err);
    TRY(box_check_name(box->name, err));
    AUTO_CLOSE int naming = box_lock_names(state, err);
    TRY(naming);
    AUTO(box_close) struct box other = BOX_INIT;
    int result = box_find_named(state, box->name, &other, err);
    if (result == 0)
        return fail(err, -EEXIST, "the name %s is in use; choose another", box->name);
    return result == -ENOENT ? make_box(state, boxes, box, err) : result;
}

int box_destroy(const struct state *state, struct box *box, struct error *err)
{
    return box_destroy_in(state, BOXES_FOLDER, box, err);
}

int box_destroy_in(const struct state *state, const char *folder, struct box *box,
                   struct error *err)
{
    AUTO_CLOSE int boxes = state_folder(state, folder, err);
    TRY(boxes);
    /* The record goes first, so that half a box is never taken for a whole one. */
    unlinkat(box->fd, BOX_RECORD, 0);
    int result = tree_remove(boxes, box->id);
    if (result < 0)
        return fail(err, result, "cannot remove %s/%s/%s: %m", state->path, folder, box->id);
    return 0;
}

int box_own_folder(const struct box *box, const char *name, struct error *err)
{
    /* O_PATH, because the box may have taken away its own permission to read it. */
    AUTO_CLOSE int fd = mkdirat(box->fd, name, 0700) < 0 && errno != EEXIST
                            ? last_errno()
                            : open_beneath(box->fd, name, O_PATH | O_DIRECTORY);
    if (fd < 0)
        return fail(err, fd, "cannot make the folder '%s' of box %s: %m", name, box->name);
    if (geteuid() == 0 && fchownat(fd, "", box->uid, box->uid, AT_EMPTY_PATH) < 0)
        return fail(err, -errno,
                    "root's boxes get an unused uid, and %u cannot be had here: %m; run as an "
                    "ordinary user",
                    box->uid);
    return take_fd(&fd);
}

struct placeholder box_placeholder(const struct box *box, const char *secret)
{
    uint8_t hash[crypto_generichash_BYTES_MIN];
    char hex[2 * sizeof hash + 1];
    crypto_generichash(hash, sizeof hash, (const uint8_t *)secret, strlen(secret),
                       (const uint8_t *)box->id, BOX_ID_LENGTH);
    struct placeholder placeholder;
    snprintf(placeholder.text, sizeof placeholder.text, "cordon-placeholder-%s",
             sodium_bin2hex(hex, sizeof hex, hash, sizeof hash));
    return placeholder;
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
