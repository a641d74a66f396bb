/* `cordon cp`: copying files out of a box, and into one. */
#include "cli/call.h"
#include "cli/reviewing.h"
#include "cli/verbs.h"
#include "host/copy/transfer.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#define NOTES_SAID_MAX 20

static const struct option_spec options[] = {
    { "force", OPTION_FLAG, 0, NULL, "from a box: replace your files, and let hazards in", 'f' },
    { 0 },
};

/* The PATH of BOX:PATH, or NULL. A path of the host has a slash before any colon. */
static const char *path_in_box(const char *operand)
{
    const char *mark = strpbrk(operand, ":/");
    return mark && *mark == ':' ? mark + 1 : NULL;
}

static int check_operands(struct call *call, struct error *err)
{
    char *const *operands = call->operands.items;
    if (!path_in_box(operands[0]) == !path_in_box(operands[1]))
        return fail(err, -EINVAL,
                    "exactly one of the two paths must be BOX:PATH; write a path of your own that "
                    "has a colon as ./PATH");
    const char *own = operands[path_in_box(operands[0]) != NULL];
    if (!own[0] || text_equal(own, "-"))
        return fail(err, -EINVAL,
                    "name a file or folder of your own; for a stream, use `cordon exec` with tar");
    return 0;
}

static int find_box(struct call *call, const char *operand, struct error *err)
{
    AUTO_STRLIST struct strlist word = { 0 };
    int len = (int)strcspn(operand, ":");
    if (len > 0 && strlist_addf(&word, "%.*s", len, operand) < 0)
        return fail_memory(err);
    return cli_find_box(&call->state, &word, &call->box, err);
}

static void say_notes(const char *before, const struct strmap *notes)
{
    for (size_t i = 0; i < notes->keys.count && i < NOTES_SAID_MAX; i++)
        say_of_path(before, notes->keys.items[i], notes->values.items[i]);
    if (notes->keys.count > NOTES_SAID_MAX)
        say("%s and %zu more", before, notes->keys.count - NOTES_SAID_MAX);
}

static json_t *describe_notes(const struct strmap *notes)
{
    AUTO_JSON *list = json_array();
    for (size_t i = 0; i < notes->keys.count; i++)
        if (json_array_append_new(list,
                                  json_pack("{s:o, s:s}", "path", json_lossy(notes->keys.items[i]),
                                            "why", notes->values.items[i])) < 0)
            return NULL;
    return json_incref(list);
}

static int copy(struct call *call, struct error *err)
{
    const bool *force = call->flags;
    char *const *operands = call->operands.items;
    bool is_out = path_in_box(operands[0]) != NULL;
    TRY(find_box(call, operands[!is_out], err));
    AUTO(transfer_free)
    struct transfer transfer = { &call->state, &call->box, path_in_box(operands[!is_out]),
                                 operands[is_out], *force };
    if ((is_out ? transfer_out : transfer_in)(&transfer, err) < 0) {
        say_error(err, EXIT_REFUSED);
        say_notes(" ", &transfer.blockers);
        return EXIT_REFUSED;
    }
    say_notes("left out:", &transfer.left_out);
    if (transfer.special > 0)
        say("left out: %ju special file%s, such as a FIFO or a socket", (uintmax_t)transfer.special,
            plural(transfer.special));
    say_notes("hazard:", &transfer.hazards);
    if (!call->json)
        return 0;
    AUTO_JSON *result =
        json_pack("{s:s, s:I, s:I, s:o, s:o}", "box", call->box.name, "files",
                  (json_int_t)transfer.files, "bytes", (json_int_t)transfer.bytes, "left_out",
                  describe_notes(&transfer.left_out), "hazards", describe_notes(&transfer.hazards));
    return result ? json_print(result, err) : fail_memory(err);
}

int verb_cp(char **argv)
{
    bool force = false;
    struct call call = { copy, NEEDS_STATE, &force, check_operands };
    const struct usage usage = {
        .synopsis = "cordon cp BOX:PATH DEST | SOURCE BOX:PATH [--force] [--json]",
        .summary = "Copy a file or folder out of a box, or into one. A relative PATH is in its "
                   "workspace, and ~/ is its home folder.",
        .groups = { { options, &force }, { json_option, &call.json } },
        .min_operands = 2,
        .max_operands = 2,
    };
    return call_perform(&call, &usage, argv);
}
