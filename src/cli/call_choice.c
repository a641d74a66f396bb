/* Where no box is named, a verb takes the newest. That may be one that only ran `npm --version`, so
 * this names it if another box of the workspace is running or holds work. */
#include "cli/call.h"
#include "host/diff/unapplied.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

/* Each count reads a whole tree, and the user is waiting for something else. */
#define COUNTING_MS 1000
#define NAMED_MAX 5

struct other_boxes {
    const struct state *state;
    const struct box *chosen;
    uint64_t count_until;
    struct buf text;
    size_t named, passed_over;
};

static bool holds_work(const struct state *state, const struct box *box)
{
    struct unapplied_work work;
    struct error ignored;
    return workspace_count(state, box, &work, &ignored) < 0 || work.files > 0 || work.commits ||
           work.staged || work.work_tree[0];
}

static int look_at(void *context, struct box *box, struct error *err)
{
    struct other_boxes *others = context;
    if (!text_equal(box->workspace, others->chosen->workspace) ||
        text_equal(box->id, others->chosen->id) || box->is_throwaway)
        return 0;
    bool is_running = box_is_running(box);
    if (others->named == NAMED_MAX ||
        (!is_running && monotonic_milliseconds() >= others->count_until)) {
        others->passed_over++;
    } else if (is_running || holds_work(others->state, box)) {
        others->named++;
        buf_printf(&others->text, "; %s %s", box->name,
                   is_running ? "is running" : "holds unapplied work");
    }
    return 0;
}

void cli_explain_choice(const struct state *state, const struct box *chosen)
{
    /* A running box is rarely a surprise, and `stop` must not wait for counts. */
    bool counts = !box_is_running(chosen);
    struct other_boxes others = { state, chosen,
                                  counts ? monotonic_milliseconds() + COUNTING_MS : 0 };
    struct error ignored;
    box_each(state, look_at, &others, &ignored);
    if (counts && others.passed_over > 0)
        buf_printf(&others.text, "; `cordon ps --all` lists %zu more", others.passed_over);
    if (others.text.len > 0)
        say("using box %s, the newest here%s", chosen->name, others.text.data);
    buf_free(&others.text);
}
