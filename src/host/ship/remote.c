#include "host/apply/apply.h"
#include "host/git/git_config.h"
#include "host/ship/ship.h"
#include "host/snapshot/project.h"
#include "lib/base/text.h"

void shipment_free(struct shipment *shipment)
{
    repository_free(&shipment->repository);
    free(take_ptr(&shipment->remote));
    free(take_ptr(&shipment->last_remote));
    strlist_free(&shipment->starts);
    free(take_ptr(&shipment->url));
    free(take_ptr(&shipment->site));
    free(take_ptr(&shipment->base));
    free(take_ptr(&shipment->request));
    free(take_ptr(&shipment->request_form));
}

struct git shipment_git(const struct shipment *shipment)
{
    struct git git = repository_git(&shipment->repository);
    git.trust = GIT_AS_USER_SHIPPING;
    return git;
}

static const char *setting(const struct shipment *shipment, const char *section, const char *name,
                           const char *key)
{
    AUTO_FREE char *whole = name ? text_format("%s.%s.%s", section, name, key) : NULL;
    return whole ? git_config_value(&shipment->repository.config, whole) : NULL;
}

static int find_last_remote(struct shipment *shipment, struct error *err)
{
    AUTO(record_free) struct apply_record record = { 0 };
    int number = (int)record_count(shipment->box->fd) + 1;
    while (number > 0 && !record.pushed[0])
        number = branch_find_round(shipment->box, shipment->branch, (size_t)number, &record, err);
    if (number <= 0)
        return number;
    return (shipment->last_remote = strdup(record.pushed)) ? 0 : fail_memory(err);
}

/* Where the branch went before, so that its pull request follows. Otherwise as `git push` would
 * choose on the branch STARTED, which the box started from. */
static int choose_remote(struct shipment *shipment, const char *named, const char *started,
                         struct error *err)
{
    AUTO_STRLIST struct strlist remotes = { 0 };
    if (git_config_subsections(&shipment->repository.config, "remote", &remotes) < 0)
        return fail_memory(err);
    const char *tracked = setting(shipment, "branch", started, "remote");
    const char *const choices[] = {
        named,
        setting(shipment, "branch", shipment->branch, "pushremote"),
        shipment->last_remote,
        setting(shipment, "branch", started, "pushremote"),
        git_config_value(&shipment->repository.config, "remote.pushdefault"),
        tracked && !text_equal(tracked, ".") ? tracked : NULL,
        remotes.count == 1 ? remotes.items[0] : "origin",
    };
    const char *name = NULL;
    for (size_t i = 0; i < COUNT(choices) && !name; i++)
        name = choices[i];
    if (!name || !setting(shipment, "remote", name, "url"))
        return fail(err, -ENOENT,
                    "%s has no remote named '%s'; give one of `git remote` with --remote",
                    shipment->box->workspace, name ?: "");
    return (shipment->remote = strdup(name)) ? 0 : fail_memory(err);
}

/* Reads "SCHEME://[USER@]HOST[:PORT]/PATH" and "[USER@]HOST:PATH". SSH's port is not the site's. */
static char *site_of(const char *url)
{
    const char *after_scheme = strstr(url, "://"), *host = after_scheme ? after_scheme + 3 : url;
    const char *path = host + strcspn(host, after_scheme ? "/" : "/:");
    if (path == host || !*path || (!after_scheme && *path != ':'))
        return NULL;
    const char *user_end = memrchr(host, '@', (size_t)(path - host));
    host = user_end ? user_end + 1 : host;
    bool is_web = text_after(url, "http://") || text_after(url, "https://");
    int host_len = is_web ? (int)(path - host) : (int)strcspn(host, ":/");
    path += strspn(path, ":/");
    size_t len = strcspn(path, "?#");
    while (len > 0 && path[len - 1] == '/')
        len--;
    len -= len > 4 && strncmp(path + len - 4, ".git", 4) == 0 ? 4 : 0;
    return text_format("%s://%.*s/%.*s", text_after(url, "http://") ? "http" : "https", host_len,
                       host, (int)len, path);
}

/* The site goes by the address as the user wrote it, which `insteadOf` may turn into a mirror's. */
static int read_address(struct shipment *shipment, struct error *err)
{
    const struct git git = repository_git(&shipment->repository);
    AUTO_BUF struct buf urls = { 0 }, shown = { 0 };
    TRY(git_call(&git,
                 GIT_ARGUMENTS("remote", "get-url", "--push", "--all", "--", shipment->remote),
                 NULL, &urls, err));
    for (char *rest = urls.data, *url; (url = strsep(&rest, "\n")) && url[0];) {
        buf_add_text(&shown, shown.len > 0 ? " " : "");
        url_without_credentials(&shown, url);
    }
    shipment->site =
        site_of(setting(shipment, "remote", shipment->remote, "url")) ?: site_of(buf_text(&urls));
    return (shipment->url = buf_take(&shown)) ? 0 : fail_memory(err);
}

static int find_base(struct shipment *shipment, const char *started)
{
    const char *merge = setting(shipment, "branch", started, "merge");
    const char *name = merge ? text_after(merge, "refs/heads/") : started;
    AUTO_FREE char *line =
        name ? text_format(" refs/remotes/%s/%s\n", shipment->remote, name) : NULL;
    if (!line || !strstr(buf_text(&shipment->repository.refs), line) ||
        text_equal(name, shipment->branch))
        return 0;
    return (shipment->base = strdup(name)) ? 0 : -ENOMEM;
}

static int list_starts(struct shipment *shipment, const char *head, const char *started)
{
    const char *remote = setting(shipment, "branch", started, "remote");
    const char *merge =
        text_after(setting(shipment, "branch", started, "merge") ?: "", "refs/heads/");
    if (head[0])
        strlist_add(&shipment->starts, head);
    if (!remote || !merge)
        return shipment->starts.failed;
    AUTO_FREE char *ref = text_format("refs/remotes/%s/%s\n", remote, merge);
    return ref ? repository_tips(&shipment->repository, ref, &shipment->starts) : -ENOMEM;
}

int shipment_open(struct shipment *shipment, const char *remote, struct error *err)
{
    const struct box *box = shipment->box;
    AUTO(origin_free) struct origin origin = { 0 };
    TRY(project_check(box, err));
    TRY(repository_open(box->workspace, &shipment->repository, err));
    TRY(repository_refuse_root(&shipment->repository, "push", err));
    TRY(origin_load(box->fd, &origin, err));
    const struct origin_repository *top = origin_repository_at(&origin, "");
    const char *started = top && top->branch ? text_after(top->branch, "refs/heads/") : NULL;
    TRY(find_last_remote(shipment, err));
    TRY(choose_remote(shipment, remote, started, err));
    TRY(read_address(shipment, err));
    if (find_base(shipment, started) < 0 || list_starts(shipment, origin.head, started) < 0)
        return fail_memory(err);
    return 0;
}
