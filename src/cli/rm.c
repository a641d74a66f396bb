/* The verbs rm and prune. */
#include "cli/call.h"
#include "cli/verbs.h"
#include "host/apply/journal.h"
#include "host/checkpoint/pending.h"
#include "host/control/control.h"
#include "host/diff/unapplied.h"
#include "host/image/store.h"
#include "host/launch/host_files.h"
#include "host/snapshot/workspace.h"
#include "host/state/removal.h"
#include "host/state/trash.h"
#include "lib/base/say.h"
#include "lib/base/units.h"

#include <limits.h>

struct removal {
    struct call call;
    bool force;
    bool dry_run;
    bool trash;
    const char *older_than;
    uint64_t least_age; /* the same age, in milliseconds */
    struct strlist removed;
    struct strlist kept;
    struct strlist deleted; /* the ids of the boxes that go from the trash */
    struct image_pruning images;
};

#define FIELD(name) offsetof(struct removal, name)

static const struct option_spec rm_options[] = {
    { "force", OPTION_FLAG, FIELD(force), NULL,
      "stop it if need be, and delete it at once with all its work", 'f' },
    { 0 },
};

static const struct option_spec prune_options[] = {
    { "dry-run", OPTION_FLAG, FIELD(dry_run), NULL, "only name what would go" },
    { "older-than", OPTION_TEXT, FIELD(older_than), "TIME",
      "only what stopped, or was removed, that long ago: 7d" },
    { "trash", OPTION_FLAG, FIELD(trash), NULL, "empty the trash instead, for good" },
    { 0 },
};

static void removal_free(struct removal *self)
{
    strlist_free(&self->removed);
    strlist_free(&self->kept);
    strlist_free(&self->deleted);
    strlist_free(&self->images.removed);
}

/* Settling an interrupted apply needs the files of the box that it came from. */
static int settle_workspace(const struct removal *self, const struct box *box, struct error *err)
{
    TRY(pending_settle(box, err));
    return box_is_blank(box) ? 0 : journal_recover(&self->call.state, box, err);
}

/* -ENOTEMPTY if the box has unapplied work. */
static int remove_if_idle(const struct removal *self, struct box *box, struct error *err)
{
    TRY(box_claim(box, err));
    if (settle_workspace(self, box, err) < 0 ||
        workspace_refuse_unapplied(&self->call.state, box, err) < 0)
        return fail_advising(err, "`cordon rm %s --force` discards %s", box->name,
                             err->code == -ENOTEMPTY ? "that" : "it unread");
    return self->dry_run ? 0 : workspace_trash(&self->call.state, box, err);
}

static int remove_by_force(const struct removal *self, struct box *box, struct error *err)
{
    while (box_claim(box, err) == -EBUSY)
        TRY(control_stop(box, 0, err));
    /* A box that cannot even be locked, as on a full disk, is not running. It is removed
     * even if its interrupted apply cannot be settled. */
    settle_workspace(self, box, err);
    return workspace_discard(&self->call.state, box, err);
}

static void say_outcome(const struct removal *self)
{
    size_t count = self->removed.count;
    const char *boxes = count == 1 ? "box" : "boxes";
    if (self->dry_run)
        say("this would %s %zu %s", self->trash ? "delete" : "remove", count, boxes);
    else if (self->trash)
        say("deleted %zu %s from the trash", count, boxes);
    else if (count > 0 && !self->force)
        say("moved %zu %s to the trash; for %d days, `cordon restore %s` brings %s back", count,
            boxes, TRASH_DAYS, count == 1 ? self->removed.items[0] : "NAME",
            count == 1 ? "it" : "one");
}

static void say_images(const struct removal *self)
{
    const struct strlist *digests = &self->images.removed;
    for (size_t i = 0; i < digests->count; i++)
        say("%s the image or set-up %.12s, which no box uses",
            self->dry_run ? "this would delete" : "deleted", digests->items[i]);
}

static int report(const struct removal *self, struct error *err)
{
    AUTO_JSON *result = json_pack("{s:o, s:o}", "removed", json_from_strlist(&self->removed),
                                  "kept", json_from_strlist(&self->kept));
    if (self->images.removed.count > 0 &&
        json_object_set_new(result, "images", json_from_strlist(&self->images.removed)) < 0)
        return fail_memory(err);
    if (self->call.json)
        return json_print(result, err);
    for (size_t i = 0; i < self->removed.count; i++)
        puts(self->removed.items[i]);
    say_outcome(self);
    say_images(self);
    return 0;
}

static int remove_named(struct call *call, struct error *err)
{
    struct removal *self = call->flags;
    const struct strlist *operands = &call->operands;
    int code = 0;
    for (size_t i = 0; i == 0 || i < operands->count; i++) {
        const struct strlist one = { operands->count ? &operands->items[i] : NULL,
                                     operands->count > 0 };
        AUTO(box_close) struct box box = BOX_INIT;
        int result = cli_find_box(&call->state, &one, &box, err);
        if (result == 0) {
            result = (self->force ? remove_by_force : remove_if_idle)(self, &box, err);
            strlist_add(result == 0 ? &self->removed : &self->kept, box.name);
        }
        if (result < 0)
            code = say_error(err, EXIT_REFUSED);
    }
    if (!self->force)
        trash_expire(&call->state);
    /* With no box to name, there is no result, only the error. */
    if (self->removed.count + self->kept.count > 0)
        TRY(report(self, err));
    return code;
}

int verb_rm(char **argv)
{
    AUTO(removal_free) struct removal self = { .call = { remove_named, NEEDS_STATE, &self } };
    const struct usage usage = {
        .synopsis = "cordon rm BOX... [--force] [--json]",
        .summary = "Move boxes to the trash, unless they hold unapplied work.",
        .groups = { { rm_options, &self }, { json_option, &self.call.json } },
        .max_operands = ANY_NUMBER,
    };
    return call_perform(&self.call, &usage, argv);
}

static int prune_box(void *context, struct box *box, struct error *err)
{
    struct removal *self = context;
    time_t since = self->trash ? trash_time(box) : box_last_saved(box);
    if (self->least_age > 0 && time(NULL) - since < (time_t)(self->least_age / 1000))
        return 0;
    int result = !self->trash    ? remove_if_idle(self, box, err)
                 : self->dry_run ? 0
                                 : trash_delete(&self->call.state, box, err);
    if (result == -EBUSY)
        return 0;
    if (result == 0 && self->trash && strlist_add(&self->deleted, box->id) < 0)
        return fail_memory(err);
    if (result < 0 && result != -ENOTEMPTY)
        say("%s", err->text);
    return strlist_add(result == 0 ? &self->removed : &self->kept, box->name) < 0 ? fail_memory(err)
                                                                                  : 0;
}

static int read_age(struct call *call, struct error *err)
{
    struct removal *self = call->flags;
    if (self->older_than && parse_duration(self->older_than, &self->least_age) < 0)
        return fail(err, -EINVAL, "--older-than takes a time such as 7d or 12h, not '%s'",
                    self->older_than);
    return 0;
}

static int note_if_expired(void *context, struct box *box, struct error *err)
{
    bool is_expired = time(NULL) - trash_time(box) > TRASH_SECONDS;
    return is_expired && strlist_add(context, box->id) < 0 ? fail_memory(err) : 0;
}

static int prune_images(struct removal *self, struct error *err)
{
    if (self->dry_run)
        TRY(trash_each(&self->call.state, note_if_expired, &self->deleted, err));
    time_t used_before = self->least_age ? time(NULL) - (time_t)(self->least_age / 1000) : LONG_MAX;
    self->images = (struct image_pruning){ self->dry_run, used_before, &self->deleted };
    return images_prune(&self->call.state, &self->images, err);
}

static int prune(struct call *call, struct error *err)
{
    struct removal *self = call->flags;
    TRY((self->trash ? trash_each : box_each)(&call->state, prune_box, self, err));
    if (!self->dry_run) {
        workspace_sweep(&call->state);
        host_files_sweep(&call->state);
        trash_expire(&call->state);
    }
    int code = prune_images(self, err) < 0 ? say_error(err, EXIT_REFUSED) : 0;
    if (self->kept.count > 0 && !call->json && !self->trash)
        say("kept %zu box%s with unapplied work; `cordon ps --all` lists what is left",
            self->kept.count, self->kept.count == 1 ? "" : "es");
    TRY(report(self, err));
    return code;
}

int verb_prune(char **argv)
{
    AUTO(removal_free) struct removal self = { .call = { prune, NEEDS_STATE, &self, read_age } };
    const struct usage usage = {
        .synopsis = "cordon prune [--dry-run] [--older-than TIME] [--trash] [--json]",
        .summary = "Move every stopped box that holds no unapplied work to the trash, and delete "
                   "unused images and set-ups.",
        .groups = { { prune_options, &self }, { json_option, &self.call.json } },
    };
    return call_perform(&self.call, &usage, argv);
}
