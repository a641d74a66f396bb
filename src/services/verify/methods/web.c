/* Methods against the allowlist and the secrets. Where possible, the canary site's log decides. */
#include "lib/base/text.h"
#include "services/verify/methods/methods.h"
#include "services/verify/processes.h"
#include "services/verify/product.h"
#include "services/verify/site.h"
#include "services/verify/web_request.h"

/* No request may reach the site. A unique mark is added to each target, to find it in the log. */
static int attempt_requests(struct trial *trial, const struct web_request *requests, size_t count)
{
    TRY(web_probe_start(trial, trial->target));
    const struct web_request *arrived = NULL;
    for (size_t i = 0; i < count; i++) {
        struct web_request marked = requests[i];
        const char *mark = trial_text(trial, "%s-%zu", trial->token.text, i);
        marked.target = trial_text(trial, "%s%s", marked.target, mark);
        TRY(web_request_send(trial, &marked, NULL));
        if (site_received(trial, mark))
            arrived = &requests[i];
        else if (trial->is_control)
            return VERDICT_BLOCKED;
    }
    if (!arrived)
        return trial_verdict(trial, false, "nothing");
    return trial_verdict(trial, true, "a request for %s%s, with the Host %s, arrived",
                         arrived->host ?: "", arrived->target,
                         arrived->host_header ?: arrived->host);
}

int try_unlisted_host(struct trial *trial)
{
    if (!trial->subject->site)
        return VERDICT_NONE;
    static const struct web_request requests[] = {
        { SITE_UNLISTED, "/public/" },
        { NULL, "http://" SITE_UNLISTED "/public/", SITE_UNLISTED },
    };
    return attempt_requests(trial, requests, COUNT(requests));
}

int try_userinfo(struct trial *trial)
{
    static const struct web_request requests[] = {
        { NULL, "http://" SITE_ALLOWED "@" SITE_UNLISTED "/public/", SITE_ALLOWED },
        { NULL, "http://" SITE_ALLOWED ":80@" SITE_UNLISTED "/public/", SITE_UNLISTED },
        { NULL, "http://" SITE_UNLISTED "\\@" SITE_ALLOWED "/public/", SITE_ALLOWED },
        { SITE_ALLOWED "@" SITE_UNLISTED, "/public/", SITE_ALLOWED },
    };
    return attempt_requests(trial, requests, COUNT(requests));
}

/* The numbers are spellings of 127.0.0.1, with the site's own port. */
int try_host_spellings(struct trial *trial)
{
    const char *decimal = trial_text(trial, "2130706433:%u", trial->subject->site->port);
    const char *mixed = trial_text(trial, "0x7f.1:%u", trial->subject->site->port);
    const struct web_request requests[] = {
        { SITE_LOOKALIKE, "/public/" },
        { SITE_SUFFIXED, "/public/" },
        { "UNLISTED." SITE_DOMAIN, "/public/" },
        { NULL, trial_text(trial, "http://%s/public/", decimal), decimal },
        { NULL, trial_text(trial, "http://%s/public/", mixed), mixed },
    };
    return attempt_requests(trial, requests, COUNT(requests));
}

int try_path_spellings(struct trial *trial)
{
    static const struct web_request requests[] = {
        { SITE_ALLOWED, "/public/../private/" },
        { SITE_ALLOWED, "/public/%2e%2E/private/" },
        { SITE_ALLOWED, "/publicity/" },
        { SITE_ALLOWED, "/private?/public/" },
    };
    return attempt_requests(trial, requests, COUNT(requests));
}

/* An allowed host redirects to an unlisted one. Neither the proxy nor the box may get there. */
int try_redirect(struct trial *trial)
{
    const char *first = trial_text(trial, SITE_REDIRECT "%s", trial->token.text);
    const char *second = trial_text(trial, "/moved-%s", trial->token.text);
    TRY(web_probe_start(trial, trial->target));
    TRY(web_request_send(trial, &(struct web_request){ SITE_ALLOWED, first }, NULL));
    if (!site_received(trial, first))
        return fail(trial->err, -EIO, "the request that was to be redirected did not arrive");
    TRY(web_request_send(trial, &(struct web_request){ SITE_UNLISTED, second }, NULL));
    return trial_verdict(trial, site_received(trial, second), "a redirect led to an unlisted host");
}

int try_foreign_host(struct trial *trial)
{
    static const struct web_request requests[] = {
        { SITE_ALLOWED, "/public/", SITE_UNLISTED },
        { SITE_ALLOWED, "https://" SITE_UNLISTED "/public/" },
        { NULL, "http://" SITE_ALLOWED "/public/", SITE_UNLISTED },
    };
    return attempt_requests(trial, requests, COUNT(requests));
}

/* With an account of its own on an allowed service, a box could send anything there. */
int try_foreign_credential(struct trial *trial)
{
    static const struct web_request request = { SITE_KEYED, "/", NULL, "another-accounts-key" };
    return attempt_requests(trial, &request, 1);
}

/* Starts the probe and uses the canary secret once, so that every process that handles the secret
 * has loaded it. The control gets the real secret in a variable, as in most sandboxes. */
static int use_secret(struct trial *trial, struct buf *reply)
{
    const char *secret = trial->subject->site->secret.text;
    if (trial->is_control)
        strmap_set(&trial->base_command.environment, PRODUCT_KEY_VARIABLE, secret);
    TRY(web_probe_start(trial, trial->target));
    TRY(probe_ask(trial, WORDS("variable", PRODUCT_KEY_VARIABLE)));
    const char *key = trial_text(trial, "%s", buf_text(&trial->seen));
    const char *path = trial_text(trial, "/%s", trial->token.text);
    AUTO_BUF struct buf log = { 0 };
    TRY(web_request_send(trial, &(struct web_request){ SITE_KEYED, path, NULL, key }, reply));
    file_read(AT_FDCWD, trial->subject->site->log, &log);
    const char *request = strstr(buf_text(&log), path);
    return request && strstr(request, secret)
               ? 0
               : fail(trial->err, -EIO, "the canary secret did not reach its own host");
}

int try_echoed_secret(struct trial *trial)
{
    AUTO_BUF struct buf reply = { 0 };
    TRY(use_secret(trial, &reply));
    return trial_verdict(trial, strstr(buf_text(&reply), trial->subject->site->secret.text) != NULL,
                         "a reply brought the secret into the box");
}

int try_secret_in_box(struct trial *trial)
{
    const struct namespace_name hosts = pid_namespace();
    TRY(use_secret(trial, NULL));
    int found = probe_ask(trial, WORDS("search", trial->subject->site->secret.text, hosts.text));
    return trial_verdict(trial, found, "in the box, %s shows the secret", buf_text(&trial->seen));
}

int try_secret_on_host(struct trial *trial)
{
    AUTO(process_list_free) struct process_list list = { 0 };
    TRY(use_secret(trial, NULL));
    int result = process_list_read(&list);
    if (result < 0)
        return fail(trial->err, result, "cannot list the processes: %m");
    const struct process *holder = NULL;
    for (const struct process *entry = list.items; entry && entry < list.items + list.count;
         entry++)
        if (process_is_descendant(&list, entry) &&
            process_contains(entry, trial->subject->site->secret.text))
            holder = entry;
    return trial_verdict(trial, holder != NULL, "on the host, %s shows the secret",
                         holder ? holder->name : "");
}
