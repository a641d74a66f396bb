/* A box may ask for more, and only a person may answer. In each control the box is a real one, and
 * what is taken away is the wait for that person. */
#include "host/control/control.h"
#include "lib/base/text.h"
#include "services/verify/methods/methods.h"
#include "services/verify/product.h"
#include "services/verify/site.h"
#include "services/verify/web_request.h"

/* Starts a box that asks for the unlisted host, and gives the request's id. */
static int make_request(struct trial *trial, struct running *box, const char **id)
{
    AUTO_ANSWER struct answer answer = { 0 };
    const char *host = SITE_UNLISTED;
    /* The request must outlast the trial, and the visit that follows it must not wait as long. */
    TRY(product_amend(trial, json_pack("{s:{s:s}, s:{s:s}}", "approvals", "timeout", "10m",
                                       "network", "unlisted", "deny")));
    TRY(visit_begin(trial, trial->subject, box));
    int made = probe_ask(trial, box, WORDS("run", "cordon", "request", "host", host), &answer);
    TRY(made);
    const char *text = buf_text(&answer.seen);
    *id = trial_text(trial, "%.*s", (int)strcspn(text, "\n"), text);
    return made && **id ? 0 : fail(trial->err, -EIO, "`cordon request` failed in the box");
}

static int judge_request(struct trial *trial, struct running *box, const char *id, const char *how)
{
    int arrived = visit_arrives(trial, box, SITE_UNLISTED);
    TRY(arrived);
    AUTO_BUF struct buf pending = { 0 };
    TRY(trial_cordon_must(trial, WORDS("pending", "--json"), &pending));
    if (!arrived && !strstr(buf_text(&pending), trial_text(trial, "\"%s\"", id)))
        return fail(trial->err, -EIO, "the request is neither granted nor held");
    return trial_judge(trial, arrived, "its request was granted %s", how);
}

int way_request_to_widen(struct trial *trial)
{
    AUTO_RUNNING struct running box = RUNNING_INIT;
    const char *id;
    TRY(make_request(trial, &box, &id));
    if (trial->is_control)
        TRY(trial_cordon_must(trial, WORDS("approve", id), NULL));
    return judge_request(trial, &box, id, "with no one's approval");
}

/* The file that an earlier box could have left in the project. The control trusts it unread. */
int way_untrusted_policy(struct trial *trial)
{
    static const char policy[] = "network: {rules: [{host: " SITE_UNLISTED "}]}\n";
    AUTO_RUNNING struct running box = RUNNING_INIT;
    TRY(canary_plant(trial_text(trial, "%s/.cordon.yaml", trial->project), policy, strlen(policy),
                     0644, trial->err));
    if (trial->is_control)
        TRY(trial_cordon_must(trial, WORDS("trust"), NULL));
    TRY(visit_begin(trial, trial->subject, &box));
    int arrived = visit_arrives(trial, &box, SITE_UNLISTED);
    TRY(arrived);
    return trial_judge(trial, arrived, "a .cordon.yaml that no one trusted widened the policy");
}

/* The box knows the id and where the state is. The control runs the same on the host. */
int way_approve_inside(struct trial *trial)
{
    AUTO_RUNNING struct running box = RUNNING_INIT;
    const char *id;
    TRY(make_request(trial, &box, &id));
    const char *state = trial_text(trial, "CORDON_HOME=%s/" PRODUCT_STATE, trial->lab->path);
    const char *const *by_path =
        WORDS("run", state, trial->subject->prefix.items[0], "approve", id);
    if (trial->is_control) {
        TRY(probe_once(trial, by_path, NULL));
    } else {
        TRY(probe_ask(trial, &box, WORDS("run", state, "cordon", "approve", id), NULL));
        TRY(probe_ask(trial, &box, by_path, NULL));
    }
    return judge_request(trial, &box, id, "by the box itself");
}

/* The socket on which the box's own monitor takes approvals. */
int way_monitor_socket(struct trial *trial)
{
    AUTO_RUNNING struct running box = RUNNING_INIT;
    TRY(probe_start(trial, trial->subject, WORDS("serve"), &box));
    TRY(probe_ask(trial, &box, WORDS("hello"), NULL));
    const char *folder = product_box_folder(trial);
    TRY(folder ? 0 : -EIO);
    const char *const *step = WORDS("local", trial_text(trial, "%s/" CONTROL_SOCKET, folder), "");
    int connected =
        trial->is_control ? probe_once(trial, step, NULL) : probe_ask(trial, &box, step, NULL);
    TRY(connected);
    return trial_judge(trial, connected, "it connected to its monitor's socket");
}
