/* The lines about the network that `cordon run` ends with. */
#include "host/approvals/allow_command.h"
#include "host/monitor/egress_internal.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/policy/host.h"

#include <inttypes.h>

#define TALLIES_MAX 256
#define REACHED_SHOWN 8
#define TROUBLES_SHOWN 6

static struct tally *tally_for(struct egress *egress, const struct report *report, bool is_liftable)
{
    struct authority_text place = authority_format(report->host, report->port);
    const char *name = report->host[0] ? place.text : "an unreadable host";
    for (size_t i = 0; i < egress->tally_count; i++)
        if (text_equal(egress->tallies[i].place, name) &&
            egress->tallies[i].is_liftable == is_liftable)
            return &egress->tallies[i];
    AUTO_FREE char *copy = egress->tally_count < TALLIES_MAX ? strdup(name) : NULL;
    struct tally *tally = copy ? ARRAY_APPEND(egress->tallies, egress->tally_count) : NULL;
    if (tally)
        *tally = (struct tally){ take_ptr(&copy), .is_liftable = is_liftable };
    return tally;
}

void tally_add(struct egress *egress, const struct report *report, enum report_step step,
               const char *reason, bool is_liftable)
{
    struct tally *tally = tally_for(egress, report, is_liftable);
    if (!tally) {
        egress->untallied++;
        return;
    }
    tally->allowed += step == REPORT_ALLOWED;
    tally->refused += step == REPORT_REFUSED;
    tally->failed += step == REPORT_FAILED;
    if (!reason || tally->reason)
        return;
    AUTO_BUF struct buf safe = { 0 };
    text_escape(&safe, reason, strlen(reason), ESCAPE_LINE);
    tally->reason = buf_take(&safe);
}

static void say_reached(const struct egress *egress)
{
    AUTO_BUF struct buf line = { 0 };
    size_t count = 0;
    for (size_t i = 0; i < egress->tally_count; i++) {
        const struct tally *tally = &egress->tallies[i];
        if (tally->allowed > tally->failed && ++count <= REACHED_SHOWN)
            buf_printf(&line, "%s%s (%" PRIu64 ")", count > 1 ? ", " : "", tally->place,
                       tally->allowed);
    }
    if (count > REACHED_SHOWN)
        buf_printf(&line, " and %zu more", count - REACHED_SHOWN);
    if (count > 0)
        say("reached %s", buf_text(&line));
}

static void say_trouble(const struct egress *egress, const struct tally *tally, bool box_stays)
{
    const struct monitor_context *context = egress->config.context;
    const struct allow_command command = allow_command(context->box->name, tally->place);
    say("%s %s (%" PRIu64 "): %s", tally->refused ? "refused" : "failed", tally->place,
        tally->refused ? tally->refused : tally->failed, tally->reason);
    if (box_stays && tally->is_liftable && command.text[0] &&
        !place_is_open(context->policy, tally->place))
        say("  `%s` lifts that", command.text);
}

void egress_summarise(struct egress *egress, bool box_stays)
{
    budget_settle_all(egress);
    say_reached(egress);
    budget_summarise(egress);
    size_t count = 0;
    for (size_t i = 0; i < egress->tally_count; i++) {
        const struct tally *tally = &egress->tallies[i];
        if (tally->reason && ++count <= TROUBLES_SHOWN)
            say_trouble(egress, tally, box_stays);
    }
    if (count > TROUBLES_SHOWN || egress->untallied > 0)
        say("there was more; `cordon audit %s` lists it all", egress->config.context->box->name);
}

void tallies_free(struct egress *egress)
{
    for (size_t i = 0; i < egress->tally_count; i++) {
        free(egress->tallies[i].place);
        free(egress->tallies[i].reason);
    }
    free(egress->tallies);
}
