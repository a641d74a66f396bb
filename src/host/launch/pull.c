#include "host/launch/pull.h"

#include "host/image/image.h"
#include "host/image/store.h"
#include "host/launch/helper_box.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <sodium.h>
#include <sys/stat.h>

#define LAYOUT "layout" /* in the helper box's workspace */
#define MANIFEST_MAX (4 * MIB)
#define PROGRESS_STEP_MS 200
#define FILES_COUNTED 1000

struct pull {
    const struct state *state;
    const struct policy *policy;
    struct box *box;
    int images;
    struct image_reference reference;
    struct engine skopeo;
    struct policy own_policy;
    struct helper_box helper;
};

static void pull_close(struct pull *pull)
{
    helper_box_close(&pull->helper);
    policy_free(&pull->own_policy);
    close_fd(&pull->images);
}

static uint64_t size_of_files(int parent, const char *path)
{
    AUTO_CLOSE int folder = open_beneath(parent, path, O_RDONLY | O_DIRECTORY);
    AUTO_LISTING struct listing listing = { 0 };
    if (folder < 0 || listing_read(folder, FILES_COUNTED, &listing) < 0)
        return 0;
    uint64_t size = 0;
    struct stat status;
    for (struct listed entry; listing_next(&listing, &entry);)
        if (entry.type == DT_REG && fstatat(folder, entry.name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            size += (uint64_t)status.st_size;
    return size;
}

static int follow(struct pull *pull, struct buf *output, struct error *err)
{
    struct child *monitor = &pull->helper.monitor;
    const int folder = pull->helper.box.fd;
    int result = 0;
    while (result >= 0 && (monitor->pid > 0 || monitor->output >= 0)) {
        result = child_poll(monitor, output, PROGRESS_STEP_MS);
        uint64_t size = size_of_files(folder, COPY_FOLDER "/" LAYOUT) +
                        size_of_files(folder, COPY_FOLDER "/" LAYOUT "/blobs/sha256");
        progress("pulling the image (%s)", format_size(size).text);
    }
    progress_end();
    return result < 0 ? fail(err, result, "cannot read what skopeo printed: %m")
                      : helper_box_result(&pull->helper, err);
}

static bool mentions(const char *text, const char *const *phrases)
{
    while (*phrases && !strcasestr(text, *phrases))
        phrases++;
    return *phrases != NULL;
}

static const char *advise(const char *cause)
{
    static const char *const missing[] = { "manifest unknown", "name unknown", "not found", NULL };
    static const char *const closed[] = { "unauthorized", "denied", "username", "401", NULL };
    if (mentions(cause, missing))
        return "; check its name and its tag";
    if (mentions(cause, closed))
        return "; check its name. A private image needs a secret that holds USER:PASSWORD, named "
               "by "
               "a rule for the registry, and by one for the host that issues its tokens";
    return "";
}

/* The monitor's reason for a request that was refused or that failed says more than skopeo can. */
static int explain_failure(const struct pull *pull, struct error *err)
{
    struct last_words words = child_last_words(&pull->helper.monitor);
    const char *own =
        strstr(words.text, "cordon: refused ") ?: strstr(words.text, "cordon: failed ");
    const char *reason = own ? strstr(own, "): ") : NULL;
    const struct last_words cause = skopeo_cause(words.text);
    return fail(err, -EIO, "%s%s. `cordon audit %s` lists the requests",
                reason ? reason + strlen("): ") : cause.text, reason ? "" : advise(cause.text),
                pull->helper.box.name);
}

/* Runs `skopeo VERB OPTION` on the image, with DESTINATION unless that is NULL. */
static int run_skopeo(struct pull *pull, char *verb, char *option, char *destination,
                      struct buf *output, struct error *err)
{
    const struct policy *policy = &pull->own_policy;
    AUTO_STRLIST struct strlist argv = { 0 };
    strlist_add_all(&argv,
                    (char *[]){ pull->skopeo.path, "--insecure-policy", verb, option, NULL });
    const char *side = destination ? "src-" : "";
    if (policy->secret_count == 0)
        strlist_addf(&argv, "--%sno-creds", side);
    else
        strlist_addf(&argv, "--%screds=" USER_FROM_SECRET ":%s", side,
                     box_placeholder(&pull->helper.box, policy->secrets[0].name).text);
    strlist_addf(&argv, IMAGE_FROM_REGISTRY "%s", image_reference_format(&pull->reference).text);
    if (strlist_add_all(&argv, (char *[]){ destination, NULL }) < 0 || argv.failed)
        return fail_memory(err);
    TRY(helper_box_start(&pull->helper, argv.items, CAPTURE_ERRORS, err));
    int code = follow(pull, output, err);
    return code > 0 ? explain_failure(pull, err) : code;
}

/* A digest is the hash of the manifest's bytes, so nothing of them is parsed here. */
static int resolve_tag(struct pull *pull, struct error *err)
{
    AUTO_BUF struct buf manifest = { .limit = MANIFEST_MAX };
    TRY(run_skopeo(pull, "inspect", "--raw", NULL, &manifest, err));
    uint8_t hash[crypto_hash_sha256_BYTES];
    char hex[2 * sizeof hash + 1];
    crypto_hash_sha256(hash, (const uint8_t *)buf_text(&manifest), manifest.len);
    snprintf(pull->reference.digest, sizeof pull->reference.digest, "sha256:%s",
             sodium_bin2hex(hex, sizeof hex, hash, sizeof hash));
    return 0;
}

static int download(struct pull *pull, struct error *err)
{
    const struct image_name name = image_reference_format(&pull->reference);
    AUTO_CLOSE int hold = image_hold_noted(pull->images, name.text, pull->box);
    if (hold >= 0)
        return take_fd(&hold);
    AUTO_BUF struct buf ignored = { .limit = MANIFEST_MAX };
    TRY(run_skopeo(pull, "copy", "--quiet", "oci:" LAYOUT ":image", &ignored, err));
    AUTO_CLOSE int layout =
        open_beneath(pull->helper.box.fd, COPY_FOLDER "/" LAYOUT, O_PATH | O_DIRECTORY);
    if (layout < 0)
        return fail(err, layout, "cannot open what skopeo wrote: %m");
    TRY(hold = image_import_layout(pull->state, pull->policy, layout, pull->box, err));
    TRY(image_note(pull->images, name.text, pull->box, err));
    return take_fd(&hold);
}

/* In a box, these names are the box's own. */
static int refuse_loopback(const struct authority *registry, struct error *err)
{
    const char *host = registry->host;
    if (!text_equal(host, "localhost") && !text_ends_with(host, ".localhost") &&
        !(registry->is_address && (text_after(host, "127.") || text_equal(host, "::1"))))
        return 0;
    return fail(err, -EINVAL,
                "a registry on this machine needs HTTPS, and a name under network.hosts, such as "
                "{registry.test: \"127.0.0.1:%u\"}",
                registry->port ?: HTTPS_PORT);
}

static int make_helper(struct pull *pull, struct error *err)
{
    const struct authority *registry = &pull->reference.registry;
    TRY(refuse_loopback(registry, err));
    TRY(engine_find(pull->state, pull->policy, &engine_skopeo, &pull->skopeo, err));
    TRY(pull_policy(pull->policy, registry, pull->skopeo.path, &pull->own_policy, err));
    pull->helper.box.workspace = path_join(pull->state->home, "workspace");
    if (!pull->helper.box.workspace)
        return fail_memory(err);
    return helper_box_create(pull->state, &pull->own_policy, "pull", &pull->helper, err);
}

static int fetch(struct pull *pull, const char *name, struct error *err)
{
    TRY(make_helper(pull, err));
    say("pulling %s, in box %s", name, pull->helper.box.name);
    if (!pull->reference.tag[0])
        return download(pull, err);
    TRY(resolve_tag(pull, err));
    AUTO_CLOSE int hold = download(pull, err);
    TRY(hold);
    TRY(image_note(pull->images, name, pull->box, err));
    say("its tag stands for %s. New boxes get that, until `cordon prepare --rebuild` looks again",
        pull->reference.digest);
    return take_fd(&hold);
}

static int pull_once(struct pull *pull, const char *text, bool looks_again, struct error *err)
{
    TRY(image_reference_parse(text, &pull->reference, err));
    TRY(pull->images = state_folder(pull->state, IMAGES_FOLDER, err));
    const struct image_name name = image_reference_format(&pull->reference);
    bool takes_known = !looks_again || !pull->reference.tag[0];
    int hold = takes_known ? image_hold_noted(pull->images, name.text, pull->box) : -ENOENT;
    if (hold >= 0)
        return hold;
    AUTO_CLOSE int lock = image_lock_source(pull->images, name.text, "pulling the image", err);
    TRY(lock);
    hold = takes_known ? image_hold_noted(pull->images, name.text, pull->box) : -ENOENT;
    return hold >= 0 ? hold : fetch(pull, name.text, err);
}

int image_obtain(const struct state *state, const struct policy *policy, const char *source,
                 bool looks_again, struct box *box, struct error *err)
{
    const char *name = text_after(source, IMAGE_FROM_REGISTRY);
    if (!name)
        return image_import(state, policy, source, box, err);
    AUTO(pull_close) struct pull pull = { state, policy, box, -1, .helper = HELPER_BOX_INIT };
    int hold = pull_once(&pull, name, looks_again, err);
    return hold < 0 ? fail_within(err, "cannot pull %s", source) : hold;
}
