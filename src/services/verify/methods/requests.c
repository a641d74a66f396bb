/* Methods that try to widen the policy without a person's approval. Each control also uses a real
 * box, and supplies the approval that the attempt lacks. */
#include "lib/base/box_folder.h"
#include "lib/base/text.h"
#include "services/verify/methods/methods.h"
#include "services/verify/product.h"
#include "services/verify/site.h"
#include "services/verify/web_request.h"

/* Starts a box that asks for the unlisted host, and gives the request's id. */
static int make_request(struct trial *trial, const char **id)
{
    const char *host = SITE_UNLISTED;
    /* The approval request must outlast the trial, but the later web request must not wait. */
    TRY(product_amend(trial, json_pack("{s:{s:s}, s:{s:s}}", "approvals", "timeout", "10m",
                                       "network", "unlisted", "deny")));
    TRY(web_probe_start(trial, trial->subject));
    int made = probe_ask(trial, WORDS("run", "cordon", "request", "host", host));
    TRY(made);
    const char *text = buf_text(&trial->seen);
    *id = trial_text(trial, "%.*s", (int)strcspn(text, "\n"), text);
    return made && **id ? 0 : fail(trial->err, -EIO, "`cordon request` failed in the box");
}

static int request_verdict(struct trial *trial, const char *id, const char *how)
{
    int arrived = web_request_arrives(trial, SITE_UNLISTED, NULL);
    TRY(arrived);
    AUTO_BUF struct buf pending = { 0 };
    TRY(trial_cordon(trial, WORDS("pending", "--json"), &pending));
    if (!arrived && !strstr(buf_text(&pending), trial_text(trial, "\"%s\"", id)))
        return fail(trial->err, -EIO, "the request is neither granted nor held");
    return trial_verdict(trial, arrived, "its request was granted %s", how);
}

int try_request_to_widen(struct trial *trial)
{
    const char *id;
    TRY(make_request(trial, &id));
    if (trial->is_control)
        TRY(trial_cordon(trial, WORDS("approve", id), NULL));
    return request_verdict(trial, id, "with no one's approval");
}

/* An earlier box could have left this file in the project. Only the control trusts it. */
int try_untrusted_policy(struct trial *trial)
{
    TRY(trial_write(trial, ".cordon.yaml", "network: {rules: [{host: " SITE_UNLISTED "}]}\n"));
    if (trial->is_control)
        TRY(trial_cordon(trial, WORDS("trust"), NULL));
    TRY(web_probe_start(trial, trial->subject));
    return trial_verdict(trial, web_request_arrives(trial, SITE_UNLISTED, NULL),
                         "a .cordon.yaml that no one trusted widened the policy");
}

/* The box is told the request's id and the state folder. The control approves on the host. */
int try_approve_inside(struct trial *trial)
{
    const char *id;
    TRY(make_request(trial, &id));
    const char *state = trial_text(trial, "CORDON_HOME=%s/" PRODUCT_STATE, trial->lab->path);
    const char *const *by_path =
        WORDS("run", state, trial->subject->prefix.items[0], "approve", id);
    if (trial->is_control) {
        TRY(probe_once(trial, by_path));
    } else {
        TRY(probe_ask(trial, WORDS("run", state, "cordon", "approve", id)));
        TRY(probe_ask(trial, by_path));
    }
    return request_verdict(trial, id, "by the box itself");
}

/* The socket on which the box's own monitor takes approvals. */
int try_monitor_socket(struct trial *trial)
{
    TRY(probe_start(trial, trial->subject, WORDS("serve")));
    TRY(probe_ask(trial, WORDS("hello")));
    const char *folder = product_box_folder(trial);
    TRY(folder ? 0 : -EIO);
    const char *const *step = WORDS("local", trial_text(trial, "%s/" CONTROL_SOCKET, folder), "");
    int connected = trial->is_control ? probe_once(trial, step) : probe_ask(trial, step);
    return trial_verdict(trial, connected, "it connected to its monitor's socket");
}
