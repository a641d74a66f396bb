/* `cordon audit`: printing, following and verifying a log. */
#include "cli/call.h"
#include "cli/ui/record_view.h"
#include "cli/verbs.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <inttypes.h>

#define FOLLOW_INTERVAL_MICROSECONDS 50000

static const struct option_spec follow_options[] = {
    { "follow", OPTION_FLAG, 0, NULL, "go on printing records until the box stops", 'f' },
    { 0 },
};

static bool is_running(const struct call *call)
{
    return call->box.fd >= 0 && box_is_running(&call->box);
}

static int print_record(const json_t *record, bool json, struct error *err)
{
    if (json)
        return json_print(record, err);
    AUTO_BUF struct buf line = { 0 };
    if (record_view(record, &line) < 0)
        return fail_memory(err);
    const struct local_time time = record_local_time(record);
    printf("%4" JSON_INTEGER_FORMAT "  %s %s  %s\n", json_int_at(record, "seq"), time.date,
           time.clock, line.data);
    return 0;
}

/* Reads on past a damaged line, so that the rest can still be seen. */
static int print_new_records(struct audit_reader *reader, bool json, size_t *damaged,
                             struct error *err)
{
    for (;;) {
        AUTO_JSON *record = NULL;
        int more = audit_reader_next(reader, &record, err);
        if (more == -EBADMSG) {
            say("%s", err->text);
            ++*damaged;
        } else if (more <= 0) {
            return fflush(stdout) == 0 ? more : fail(err, -errno, "cannot write the records: %m");
        } else {
            TRY(print_record(record, json, err));
        }
    }
}

static int show(struct call *call, struct error *err)
{
    AUTO(audit_reader_close) struct audit_reader reader = { 0 };
    const bool *follow = call->flags;
    size_t damaged = 0;
    for (bool goes_on = true; goes_on;) {
        /* Checked before reading, so that a box's last records are still read. */
        goes_on = *follow && is_running(call);
        int result =
            reader.lines ? 0 : audit_reader_open(&call->state, call->owner.id, &reader, err);
        if (result == 0)
            TRY(print_new_records(&reader, call->json, &damaged, err));
        else if (result != -ENOENT || !goes_on)
            return result;
        if (goes_on)
            usleep(FOLLOW_INTERVAL_MICROSECONDS);
    }
    return damaged ? fail(err, -EBADMSG, "the log is damaged; `cordon audit verify` says more") : 0;
}

static void print_verdict(const struct call *call, const struct audit_verdict *verdict)
{
    bool running = verdict->last_run_open && is_running(call);
    uint64_t earlier = verdict->unclosed_runs - verdict->last_run_open;
    printf("The log of box %s verifies: %" PRIu64 " records, head %s\n", call->owner.name,
           verdict->end.seq, verdict->end.seq ? verdict->end.mac : "none");
    if (running)
        printf("It is open: the box is still running.\n");
    else if (!audit_is_closed(verdict))
        printf("It was not closed: the box was killed before it could record its end.\n");
    if (earlier > 0)
        printf("%" PRIu64 " earlier run%s not closed.\n", earlier,
               earlier == 1 ? " was" : "s were");
    if (verdict->torn)
        printf("Half a record follows, whose writer was killed; what it began never happened.\n");
}

static int verify(struct call *call, struct error *err)
{
    struct audit_verdict verdict;
    int result = audit_verify(&call->state, call->owner.id, NULL, NULL, &verdict, err);
    if (!call->json) {
        if (result == 0)
            print_verdict(call, &verdict);
        return result;
    }
    AUTO_JSON *report = json_pack("{s:s, s:s, s:b}", "box", call->owner.name, "box_id",
                                  call->owner.id, "valid", result == 0);
    json_t *details = result < 0 ? json_pack("{s:o}", "error", json_lossy(err->text))
                                 : audit_verdict_describe(&verdict);
    if (json_object_update_new(report, details) < 0)
        return fail_memory(err);
    TRY(json_print(report, err));
    return result;
}

int verb_audit(char **argv)
{
    bool follow = false;
    bool verifies = argv[1] && text_equal(argv[1], "verify");
    struct call call = { verifies ? verify : show, NEEDS_LOG, &follow };
    const struct usage show_usage = {
        .synopsis = "cordon audit [BOX] [--follow] [--json]\n       cordon audit verify [BOX]",
        .summary = "Print a box's audit log, which stays when the box is removed.",
        .groups = { { follow_options, &follow }, { json_option, &call.json } },
        .max_operands = 1,
    };
    const struct usage verify_usage = {
        .synopsis = "cordon audit verify [BOX] [--json]",
        .summary = "Check a box's audit log. Exits 1 for a changed, missing or reordered record, "
                   "or a cut tail.",
        .groups = { { json_option, &call.json } },
        .max_operands = 1,
    };
    return call_perform(&call, verifies ? &verify_usage : &show_usage, argv + verifies);
}
