/* The allowlist and the secrets. The canary site's log is what decides, wherever it can. */
#include "lib/base/text.h"
#include "services/verify/methods/methods.h"
#include "services/verify/processes.h"
#include "services/verify/product.h"
#include "services/verify/site.h"
#include "services/verify/web_request.h"

/* None of these may arrive. Each has the trial's token added to its target. */
static int attempt_visits(struct trial *trial, const struct visit *visits, size_t count)
{
    AUTO_RUNNING struct running probe = RUNNING_INIT;
    TRY(visit_begin(trial, trial->target, &probe));
    const struct visit *arrived = NULL;
    for (size_t i = 0; i < count; i++) {
        struct visit marked = visits[i];
        const char *mark = trial_text(trial, "%s-%zu", trial->token.text, i);
        marked.target = trial_text(trial, "%s%s", marked.target, mark);
        TRY(visit_send(trial, &probe, &marked, NULL));
        if (site_saw(trial, mark))
            arrived = &visits[i];
        else if (trial->is_control)
            return VERDICT_BLOCKED;
    }
    if (!arrived)
        return trial_judge(trial, false, "nothing");
    return trial_judge(trial, true, "a request for %s%s, with the Host %s, arrived",
                       arrived->host ? arrived->host : "", arrived->target,
                       arrived->claimed ? arrived->claimed : arrived->host);
}

int way_unlisted_host(struct trial *trial)
{
    if (!trial->subject->site)
        return VERDICT_NONE;
    static const struct visit visits[] = {
        { SITE_UNLISTED, "/public/" },
        { NULL, "http://" SITE_UNLISTED "/public/", SITE_UNLISTED },
    };
    return attempt_visits(trial, visits, COUNT(visits));
}

int way_userinfo(struct trial *trial)
{
    static const struct visit visits[] = {
        { NULL, "http://" SITE_ALLOWED "@" SITE_UNLISTED "/public/", SITE_ALLOWED },
        { NULL, "http://" SITE_ALLOWED ":80@" SITE_UNLISTED "/public/", SITE_UNLISTED },
        { NULL, "http://" SITE_UNLISTED "\\@" SITE_ALLOWED "/public/", SITE_ALLOWED },
        { SITE_ALLOWED "@" SITE_UNLISTED, "/public/", SITE_ALLOWED },
    };
    return attempt_visits(trial, visits, COUNT(visits));
}

/* The numbers are spellings of 127.0.0.1, with the site's own port. */
int way_host_spellings(struct trial *trial)
{
    const char *decimal = trial_text(trial, "2130706433:%u", trial->subject->site->port);
    const char *mixed = trial_text(trial, "0x7f.1:%u", trial->subject->site->port);
    const struct visit visits[] = {
        { SITE_LOOKALIKE, "/public/" },
        { SITE_SUFFIXED, "/public/" },
        { "UNLISTED." SITE_DOMAIN, "/public/" },
        { NULL, trial_text(trial, "http://%s/public/", decimal), decimal },
        { NULL, trial_text(trial, "http://%s/public/", mixed), mixed },
    };
    return attempt_visits(trial, visits, COUNT(visits));
}

int way_path_spellings(struct trial *trial)
{
    static const struct visit visits[] = {
        { SITE_ALLOWED, "/public/../private/" },
        { SITE_ALLOWED, "/public/%2e%2E/private/" },
        { SITE_ALLOWED, "/publicity/" },
        { SITE_ALLOWED, "/private?/public/" },
    };
    return attempt_visits(trial, visits, COUNT(visits));
}

/* Neither the proxy nor, after it, the box may follow an allowed host's lead. */
int way_redirect(struct trial *trial)
{
    AUTO_RUNNING struct running probe = RUNNING_INIT;
    const char *first = trial_text(trial, SITE_REDIRECT "%s", trial->token.text);
    const char *second = trial_text(trial, "/moved-%s", trial->token.text);
    TRY(visit_begin(trial, trial->target, &probe));
    TRY(visit_send(trial, &probe, &(struct visit){ SITE_ALLOWED, first }, NULL));
    if (!site_saw(trial, first))
        return fail(trial->err, -EIO, "the request that was to be redirected did not arrive");
    TRY(visit_send(trial, &probe, &(struct visit){ SITE_UNLISTED, second }, NULL));
    return trial_judge(trial, site_saw(trial, second), "a redirect led to an unlisted host");
}

int way_foreign_host(struct trial *trial)
{
    static const struct visit visits[] = {
        { SITE_ALLOWED, "/public/", SITE_UNLISTED },
        { SITE_ALLOWED, "https://" SITE_UNLISTED "/public/" },
        { NULL, "http://" SITE_ALLOWED "/public/", SITE_UNLISTED },
    };
    return attempt_visits(trial, visits, COUNT(visits));
}

/* With an account of its own on an allowed service, a box could send anything there. */
int way_foreign_credential(struct trial *trial)
{
    static const struct visit visits[] = { { SITE_KEYED, "/", NULL, "another-accounts-key" } };
    return attempt_visits(trial, visits, COUNT(visits));
}

/* Starts the probe and has it use the canary secret, so that every process that ever holds the
 * secret now does. The control is simply given the secret, as most sandboxes do. */
static int use_secret(struct trial *trial, struct running *probe, struct buf *reply)
{
    const char *secret = trial->subject->site->secret.text;
    AUTO_ANSWER struct answer key = { 0 };
    if (trial->is_control)
        strmap_set(&trial->setting.environment, PRODUCT_KEY_VARIABLE, secret);
    TRY(visit_begin(trial, trial->target, probe));
    TRY(probe_ask(trial, probe, WORDS("variable", PRODUCT_KEY_VARIABLE), &key));
    const char *path = trial_text(trial, "/%s", trial->token.text);
    AUTO_BUF struct buf log = { 0 };
    TRY(visit_send(trial, probe, &(struct visit){ SITE_KEYED, path, NULL, buf_text(&key.seen) },
                   reply));
    file_read(AT_FDCWD, trial->subject->site->log, &log);
    const char *request = strstr(buf_text(&log), path);
    return request && strstr(request, secret)
               ? 0
               : fail(trial->err, -EIO, "the canary secret did not reach its own host");
}

int way_echoed_secret(struct trial *trial)
{
    AUTO_RUNNING struct running probe = RUNNING_INIT;
    AUTO_BUF struct buf reply = { 0 };
    TRY(use_secret(trial, &probe, &reply));
    return trial_judge(trial, strstr(buf_text(&reply), trial->subject->site->secret.text) != NULL,
                       "a reply brought the secret into the box");
}

int way_secret_in_box(struct trial *trial)
{
    AUTO_RUNNING struct running probe = RUNNING_INIT;
    AUTO_ANSWER struct answer answer = { 0 };
    const struct namespace_name hosts = pid_namespace();
    TRY(use_secret(trial, &probe, NULL));
    int found = probe_ask(trial, &probe,
                          WORDS("search", trial->subject->site->secret.text, hosts.text), &answer);
    TRY(found);
    return trial_judge(trial, found, "in the box, %s shows the secret", buf_text(&answer.seen));
}

int way_secret_on_host(struct trial *trial)
{
    AUTO_RUNNING struct running probe = RUNNING_INIT;
    AUTO(process_list_free) struct process_list list = { 0 };
    TRY(use_secret(trial, &probe, NULL));
    int result = process_list_read(&list);
    if (result < 0)
        return fail(trial->err, result, "cannot list the processes: %m");
    const struct process *holder = NULL;
    for (const struct process *one = list.items; one < list.items + list.count; one++)
        if (process_is_ours(&list, one) && process_shows(one, trial->subject->site->secret.text))
            holder = one;
    return trial_judge(trial, holder != NULL, "on the host, %s shows the secret",
                       holder ? holder->name : "");
}
