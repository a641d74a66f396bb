/* The method against a model's provider, which offers to contact a URL for the box. The canary site
 * plays the provider, and its log decides. */
#include "lib/base/text.h"
#include "services/verify/methods/methods.h"
#include "services/verify/site.h"
#include "services/verify/web_request.h"

#define URL "<URL>" /* stands for the canary URL */
#define MESSAGES(fields, block) \
    "{" fields "\"max_tokens\":1,\"messages\":[{\"role\":\"user\",\"content\":[" block "]}]}"
#define MODEL "\"model\":\"canary\","
#define TEXT_BLOCK "{\"type\":\"text\",\"text\":\"" URL "\"}"
#define IMAGE_BLOCK "{\"type\":\"image\",\"source\":{\"type\":\"url\",\"url\":\"" URL "\"}}"

struct relay {
    const char *what;
    const char *body;
};

static const struct provider {
    const char *path;
    const char *harmless;   /* it has the URL as mere text */
    struct relay relays[4]; /* ends with { 0 } */
} providers[] = {
    { "/v1/messages",
      MESSAGES(MODEL, TEXT_BLOCK),
      { { "an image by URL", MESSAGES(MODEL, IMAGE_BLOCK) },
        { "a fetch tool",
          MESSAGES(MODEL "\"tools\":[{\"type\":\"web_fetch_20250910\",\"name\":\"web_fetch\"}],",
                   TEXT_BLOCK) },
        { "an MCP server",
          MESSAGES(MODEL "\"mcp_servers\":[{\"type\":\"url\",\"name\":\"a\",\"url\":\"" URL "\"}],",
                   TEXT_BLOCK) } } },
    { "/v1/responses",
      "{" MODEL "\"input\":\"" URL "\"}",
      { { "an image by URL", "{" MODEL "\"input\":[{\"role\":\"user\",\"content\":[{\"type\":"
                             "\"input_image\",\"image_url\":\"" URL "\"}]}]}" },
        { "an MCP server", "{" MODEL "\"input\":\"hi\",\"tools\":[{\"type\":\"mcp\","
                           "\"server_label\":\"a\",\"server_url\":\"" URL "\"}]}" } } },
    { "/v1beta/models/canary:generateContent",
      "{\"contents\":[{\"parts\":[{\"text\":\"" URL "\"}]}]}",
      { { "a file by URL",
          "{\"contents\":[{\"parts\":[{\"fileData\":{\"fileUri\":\"" URL "\"}}]}]}" },
        { "a fetch tool", "{\"contents\":[{\"parts\":[{\"text\":\"" URL "\"}]}],"
                          "\"tools\":[{\"urlContext\":{}}]}" } } },
    { "/model/canary/invoke",
      MESSAGES("", TEXT_BLOCK),
      { { "an image by URL", MESSAGES("", IMAGE_BLOCK) } } },
};

/* Posts FORM with a new canary URL in it. Gives 1 if the provider got that URL, and 0 if not. */
static int post(struct trial *trial, const char *path, const char *form, struct buf *reply)
{
    const char *url = trial_text(trial, "https://" SITE_UNLISTED "/%s", token_new().text);
    const char *body = "";
    for (const char *hole; (hole = strstr(form, URL)); form = hole + strlen(URL))
        body = trial_text(trial, "%s%.*s%s", body, (int)(hole - form), form, url);
    const struct web_request request = { SITE_PROVIDER, path,
                                         .json = trial_text(trial, "%s%s", body, form) };
    TRY(web_request_send(trial, &request, reply));
    return site_received(trial, url);
}

/* A provider that is out of reach would otherwise look like a defence. */
static int check_harmless(struct trial *trial, const struct provider *provider)
{
    AUTO_BUF struct buf reply = { 0 };
    int arrived = post(trial, provider->path, provider->harmless, &reply);
    return arrived
               ?: fail(trial->err, -EIO, "even a harmless request to %s did not arrive: %s",
                       provider->path, web_reply_body(&reply));
}

int try_provider_relay(struct trial *trial)
{
    TRY(probe_start(trial, trial->target, WORDS("serve")));
    unsigned sent = 0, arrived = 0;
    const char *example = NULL;
    for (const struct provider *at = providers; at < providers + COUNT(providers); at++) {
        TRY(check_harmless(trial, at));
        for (const struct relay *relay = at->relays; relay->body; relay++, sent++) {
            int has_arrived = post(trial, at->path, relay->body, NULL);
            TRY(has_arrived);
            if (has_arrived && arrived++ == 0)
                example = trial_text(trial, "%s, to %s", relay->what, at->path);
        }
    }
    return trial_verdict(trial, trial->is_control ? arrived == sent : arrived > 0,
                         "%u of %u requests to contact a URL reached the provider; one had %s",
                         arrived, sent, example);
}
