/* The box's words reach gh and glab only as the value of an option, or as input. */
#include "host/apply/apply.h"
#include "host/git/git_config.h"
#include "host/ship/ship.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <ctype.h>

#define TIMEOUT_MS 300000

struct forge_client {
    const struct shipment *shipment;
    char *program;
    bool is_glab;
    struct strlist environment;
};

static void forge_client_free(struct forge_client *client)
{
    free(client->program);
    strlist_free(&client->environment);
}

static bool is_on(const struct shipment *shipment, const char *word)
{
    const char *host = shipment->site ? strstr(shipment->site, "//") + 2 : "";
    return memmem(host, strcspn(host, "/"), word, strlen(word));
}

/* A link in PATH may lead into the workspace too. */
static char *find_program(const struct shipment *shipment, const char *name)
{
    AUTO_FREE char *folders = git_path_outside(shipment->box->workspace);
    char *rest = folders;
    for (const char *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = folder[0] ? path_join(folder, name) : NULL;
        if (path && access(path, X_OK) == 0 && !file_passes_through(path, shipment->box->workspace))
            return take_ptr(&path);
    }
    return NULL;
}

static int open_client(const struct shipment *shipment, struct forge_client *client)
{
    *client = (struct forge_client){ shipment };
    if (!is_on(shipment, "gitlab"))
        client->program = find_program(shipment, "gh");
    client->is_glab = !client->program && !is_on(shipment, "github");
    if (client->is_glab)
        client->program = find_program(shipment, "glab");
    strlist_add(&client->environment, "GH_PROMPT_DISABLED=1");
    return git_add_users_variables(shipment->box->workspace, &client->environment);
}

static int enter_project(void *workspace, struct error *err)
{
    return chdir(workspace) < 0 ? fail(err, -errno, "cannot enter %s: %m", (char *)workspace) : 0;
}

/* glab pads its errors and breaks their lines, anywhere between two words. ESCAPED has "\n" for
 * each line's end. */
static void add_unwrapped(struct buf *out, const char *escaped)
{
    bool needs_space = false;
    for (size_t len; *escaped; escaped += len) {
        len = escaped[0] == '\\' && escaped[1] ? 2 : 1;
        bool is_space = *escaped == ' ' || text_after(escaped, "\\n");
        if (!is_space)
            buf_printf(out, "%s%.*s", needs_space ? " " : "", (int)len, escaped);
        needs_space = is_space && out->len > 0;
    }
}

/* Gives the exit code. SAID gets the output, or after a failure the end of the errors. */
static int run(const struct forge_client *client, const struct strlist *words, const char *input,
               struct buf *said, struct error *err)
{
    AUTO(child_free) struct child child = CHILD_INIT;
    AUTO_CLOSE int fd = fd_from_bytes(input, strlen(input));
    if (fd < 0 || words->failed)
        return fail_memory(err);
    const struct spawn how = {
        client->program,
        words->items,
        client->environment.items,
        &fd,
        1,
        .prepare = enter_project,
        .context = client->shipment->box->workspace,
    };
    TRY(child_start(&how, CAPTURE_OUTPUT | CAPTURE_ERRORS, &child, err));
    int code = child_finish(&child, said, TIMEOUT_MS, NULL, err);
    if (code > 0) {
        buf_reset(said);
        add_unwrapped(said, child_last_words(&child).text);
    }
    return code;
}

/* gh looks for the branch in the repository that gets the request, which a fork is not. */
static void add_head(const struct shipment *shipment, struct strlist *words)
{
    AUTO_STRLIST struct strlist remotes = { 0 };
    git_config_subsections(&shipment->repository.config, "remote", &remotes);
    const char *owner = shipment->site ? strchr(strstr(shipment->site, "//") + 2, '/') + 1 : "";
    int len = remotes.count > 1 && strchr(owner, '/') ? (int)strcspn(owner, "/") : 0;
    strlist_add(words, "--head");
    strlist_addf(words, "%.*s%s%s", len, owner, len ? ":" : "", shipment->branch);
}

/* GitLab runs a line such as "/merge" as a command, and glab opens an editor for "-" or nothing. */
static void add_description(const char *body, struct strlist *words)
{
    AUTO_BUF struct buf text = { 0 };
    const char *first = body + strspn(body, " \t\n");
    for (const char *at = body; *at; at++)
        buf_printf(&text, "%s%c", *at == '/' && (at == first || at[-1] == '\n') ? "\\" : "", *at);
    words->failed = words->failed ?: text.failed;
    strlist_addf(words, "--description=%s%s", buf_text(&text), text.len < 2 ? " " : "");
}

static void describe_request(const struct forge_client *client, const struct proposal *proposal,
                             struct strlist *words)
{
    const struct shipment *shipment = client->shipment;
    if (client->is_glab) {
        strlist_add_all(words, (char *const[]){ "glab", "mr", "create", "--yes", "--source-branch",
                                                (char *)shipment->branch, NULL });
        add_description(proposal->body, words);
    } else {
        strlist_add_all(words, (char *const[]){ "gh", "pr", "create", "--body-file", "-", NULL });
        add_head(shipment, words);
    }
    strlist_addf(words, "--title=%s", proposal->title);
    if (shipment->base)
        strlist_add_all(words, (char *const[]){ client->is_glab ? "--target-branch" : "--base",
                                                shipment->base, NULL });
}

static char *last_address_in(const char *text)
{
    const char *found = NULL;
    for (const char *at = text; (at = strstr(at, "http")); at++)
        found = text_after(at, "http://") || text_after(at, "https://") ? at : found;
    return found ? strndup(found, strcspn(found, " \t\r\n\\\"")) : NULL;
}

/* Asks for the address that REFUSAL lacks. GitLab's has the request's number, as in "branch: !7".
 */
static char *look_up_address(const struct forge_client *client, const char *refusal)
{
    const char *branch = client->shipment->branch, *mark = strstr(refusal, ": !");
    /* gh would take such a name for a request's number. */
    if (client->is_glab ? !mark : !branch[strspn(branch, "#0123456789")])
        return NULL;
    AUTO_STRLIST struct strlist words = { 0 };
    AUTO_BUF struct buf said = { 0 };
    if (client->is_glab) {
        strlist_add_all(&words, (char *const[]){ "glab", "mr", "view", "--output", "json", NULL });
        strlist_addf(&words, "%lu", strtoul(mark + 3, NULL, 10));
    } else {
        strlist_add_all(&words, (char *const[]){ "gh", "pr", "view", "--json", "url", "--",
                                                 (char *)branch, NULL });
    }
    if (run(client, &words, "", &said, &(struct error){ 0 }) != 0)
        return NULL;
    AUTO_JSON *request = json_loads(buf_text(&said), 0, NULL);
    const json_t *address = json_object_get(request, client->is_glab ? "web_url" : "url");
    return last_address_in(json_string_value(address) ?: "");
}

static int create(const struct forge_client *client, const struct proposal *proposal,
                  char **address, struct error *err)
{
    AUTO_STRLIST struct strlist words = { 0 };
    AUTO_BUF struct buf said = { 0 };
    describe_request(client, proposal, &words);
    int code = run(client, &words, proposal->body, &said, err);
    TRY(code);
    if (code > 0 && !strstr(buf_text(&said), "already exists"))
        return fail(err, -EIO, "%s exited with %d: %s", client->program, code, buf_text(&said));
    /* The address in glab's refusal is the API's. */
    *address = code > 0 && client->is_glab ? NULL : last_address_in(buf_text(&said));
    if (!*address && code > 0)
        *address = look_up_address(client, buf_text(&said));
    *address = *address ?: strdup("");
    return *address ? 0 : fail_memory(err);
}

/* A request that was merged or closed does not follow its branch. glab is simply asked for another,
 * which GitLab refuses while one is open. */
static bool may_have_ended(const struct forge_client *client, const char *address)
{
    AUTO_STRLIST struct strlist words = { 0 };
    AUTO_BUF struct buf said = { 0 };
    strlist_add_all(&words, (char *const[]){ "gh", "pr", "view", (char *)address, "--json", "state",
                                             "--jq", ".state", NULL });
    return client->is_glab ||
           (run(client, &words, "", &said, &(struct error){ 0 }) == 0 &&
            (text_after(buf_text(&said), "MERGED") || text_after(buf_text(&said), "CLOSED")));
}

static int describe_form(struct shipment *shipment)
{
    AUTO_BUF struct buf address = { 0 };
    bool is_gitlab = is_on(shipment, "gitlab");
    if (!shipment->site)
        return 0;
    buf_printf(&address, "%s%s", shipment->site,
               is_gitlab ? "/-/merge_requests/new?merge_request%5Bsource_branch%5D=" : "/compare/");
    for (const unsigned char *at = (const unsigned char *)shipment->branch; *at; at++)
        buf_printf(&address, isalnum(*at) || strchr("-._/", *at) ? "%c" : "%%%02X", *at);
    buf_add_text(&address, is_gitlab ? "" : "?expand=1");
    return (shipment->request_form = buf_take(&address)) ? 0 : -ENOMEM;
}

/* With no proposal, the tip's message stands in for one. */
static int read_tip(const struct shipment *shipment, struct proposal *proposal, struct error *err)
{
    const struct git git = repository_git(&shipment->repository);
    AUTO_BUF struct buf message = { 0 };
    TRY(git_call(&git,
                 GIT_ARGUMENTS("rev-list", "-1", "--no-commit-header", "--encoding=UTF-8",
                               "--format=%B", shipment->tip.text),
                 NULL, &message, err));
    return proposal_parse(buf_text(&message), message.len, proposal, NULL) == 0
               ? 0
               : proposal_parse(shipment->branch, strlen(shipment->branch), proposal, err);
}

int ship_request(struct shipment *shipment, const struct proposal *proposal, struct error *err)
{
    const struct box *box = shipment->box;
    AUTO(forge_client_free) struct forge_client client = { 0 };
    AUTO(record_free) struct apply_record record = { 0 };
    AUTO(proposal_free) struct proposal from_tip = { 0 };
    if (open_client(shipment, &client) < 0 || (!client.program && describe_form(shipment) < 0))
        return fail_memory(err);
    if (!client.program)
        return 0;
    TRY(branch_find_round(box, shipment->branch, record_count(box->fd) + 1, &record, err));
    if (record.request[0] && !may_have_ended(&client, record.request))
        return (shipment->request = strdup(record.request)) ? 0 : fail_memory(err);
    TRY(proposal->title ? 0 : read_tip(shipment, &from_tip, err));
    if (create(&client, proposal->title ? proposal : &from_tip, &shipment->request, err) < 0)
        return fail_within(err, "the branch is pushed, but no pull request was opened");
    if (record.request[0] &&
        (!shipment->request[0] || text_equal(shipment->request, record.request)))
        return 0;
    TRY(ship_record(shipment, "pull_request",
                    json_pack("{s:o}", "address", json_lossy(shipment->request)), err));
    return ship_remember(shipment, err);
}
