#include "cli/shipping.h"

#include "cli/reviewing.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

int ask_to_read_commits(const struct state *state, const struct box *box, struct error *err)
{
    say("commits can hold what the diff does not show, and you have not read those of box %s",
        box->name);
    int answer = ask("Show them? [y]es, [N]o:", "yn", err);
    if (answer != 'y')
        return fail(err, -ECANCELED, "nothing was applied; --squash needs only the diff");
    AUTO(review_close) struct review review = REVIEW_INIT;
    AUTO_STRLIST struct strlist arguments = { 0 };
    TRY(cli_review(state, box, false, &review, err));
    return strlist_add(&arguments, "-p") < 0 ? fail_memory(err)
                                             : page_commits(&review, &arguments, true, err);
}

static int confirm(const struct shipment *shipment, const struct proposal *request,
                   struct error *err)
{
    AUTO_BUF struct buf lines = { 0 };
    AUTO_STRLIST struct strlist commits = { 0 };
    TRY(ship_list_commits(shipment, &lines, err));
    for (char *rest = lines.data, *line; (line = strsep(&rest, "\n")) && line[0];)
        strlist_addf(&commits, "%.200s", line);
    say("to %s (%s), as the branch %s: %zu commit%s", shipment->remote, shipment->url,
        shipment->branch, commits.count, plural(commits.count));
    say_paths(&commits);
    if (request)
        say_proposal(request);
    int answer = ask(
        request ? "Push, and open a pull request? [y]es, [N]o:" : "Push? [y]es, [N]o:", "yn", err);
    return answer == 'y' ? 0 : fail(err, -ECANCELED, "nothing was pushed");
}

static void say_request(const struct shipment *shipment)
{
    if (shipment->request)
        say("the pull request is open%s%s", shipment->request[0] ? ": " : "", shipment->request);
    else if (shipment->request_form)
        say("found no gh or glab; open the pull request at %s", shipment->request_form);
    else
        say("found no gh or glab, and %s has no web address; open the pull request yourself",
            shipment->remote);
}

int ship(struct shipment *shipment, const struct apply_outcome *outcome, bool opens_request,
         bool asks, struct error *err)
{
    shipment->tip = outcome->tip;
    TRY(ship_refuse_foreign(shipment, err));
    int result = asks ? confirm(shipment, opens_request ? &outcome->proposal : NULL, err) : 0;
    if (result == 0 && (result = ship_push(shipment, err)) == 0)
        say("pushed %s to %s (%s)", shipment->branch, shipment->remote, shipment->url);
    if (result == 0 && opens_request &&
        (result = ship_request(shipment, &outcome->proposal, err)) == 0)
        say_request(shipment);
    return result == 0 ? 0
                       : fail_advising(
                             err, "the local branch stays, and the same command goes on from here");
}
