/* A result has a random name, and a link leads there from its key. So a rebuild changes nothing
 * under the boxes that use the earlier result. */
#include "host/launch/setup.h"

#include "host/image/store.h"
#include "host/launch/helper_box.h"
#include "lib/base/fd.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/link/system.h"

#include <sys/file.h>
#include <sys/stat.h>

#define DRAFT "setup" /* in the helper box's folder, so that it goes with that box */
#define POLL_MS 200
#define OUTPUT_KEPT (256 * KIB)
#define LINE_MAX_BYTES (4 * KIB)
#define LINE_SHOWN 50

/* Each command has a shell of its own, and the first failure ends the set-up. */
#define RUN_EACH \
    "umask 022; for each do printf '+ %s\\n' \"$each\"; /bin/sh -c \"$each\" || exit; done"

struct setup_key {
    char text[sizeof "setup " + 2 * crypto_generichash_BYTES];
};

struct build {
    crypto_generichash_state before_files; /* the key, as far as that */
    const struct state *state;
    const struct policy *policy;
    struct setup_options options;
    struct box *box;
    int images;
    struct policy own_policy;
    struct helper_box helper;
    struct buf output; /* its end, escaped */
};

static void build_close(struct build *build)
{
    helper_box_close(&build->helper);
    policy_free(&build->own_policy);
    buf_free(&build->output);
    close_fd(&build->images);
}

/* The host's system counts as changed once its packages or its libraries have. */
static void add_base(crypto_generichash_state *key, const struct box *box)
{
    static const char *const signs[] = { "/var/lib/dpkg/status", "/etc/ld.so.cache",
                                         "/etc/os-release" };
    key_add(key, box->image);
    for (size_t i = 0; i < COUNT(signs) && !box->image[0]; i++) {
        struct stat status = { 0 };
        stat(signs[i], &status);
        const int64_t facts[] = { status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec };
        crypto_generichash_update(key, (const uint8_t *)facts, sizeof facts);
    }
}

static int begin_key(struct build *build, struct error *err)
{
    crypto_generichash_state *key = &build->before_files;
    const struct strlist *commands = &build->policy->system.setup.run;
    crypto_generichash_init(key, NULL, 0, crypto_generichash_BYTES);
    key_add(key, build->box->workspace);
    add_base(key, build->box);
    for (size_t i = 0; i < commands->count; i++)
        key_add(key, commands->items[i]);
    key_add(key, "");
    return setup_policy(build->state, build->policy, &build->own_policy, key, err);
}

/* With a HELPER, the key is that of the very bytes which that box gets. */
static int finish_key(const struct build *build, const struct box *helper, struct setup_key *key,
                      struct error *err)
{
    crypto_generichash_state state = build->before_files;
    uint8_t hash[crypto_generichash_BYTES];
    char hex[2 * sizeof hash + 1];
    TRY(setup_files(build->box->workspace, build->policy, helper, &state, err));
    crypto_generichash_final(&state, hash, sizeof hash);
    snprintf(key->text, sizeof key->text, "setup %s",
             sodium_bin2hex(hex, sizeof hex, hash, sizeof hash));
    return 0;
}

/* Takes the whole lines out of PENDING. A carriage return ends a line too, as apt's progress has.
 */
static void take_lines(struct build *build, struct buf *pending, bool is_last, char *latest)
{
    size_t start = 0;
    for (size_t at = 0; at <= pending->len; at++) {
        char sign = at < pending->len ? pending->data[at] : is_last ? '\r' : ' ';
        if (sign != '\n' && sign != '\r' && at - start < LINE_MAX_BYTES)
            continue;
        AUTO_BUF struct buf line = { 0 };
        text_escape(&line, buf_text(pending) + start, at - start, ESCAPE_LINES);
        start = at + (at < pending->len && (sign == '\n' || sign == '\r'));
        if (line.len == 0)
            continue;
        snprintf(latest, LINE_SHOWN + 1, "%s", line.data);
        buf_put_u8(&line, '\n');
        if (build->options.output >= 0)
            fd_write_all(build->options.output, line.data, line.len);
        else
            buf_add(&build->output, line.data, line.len);
    }
    buf_consume(pending, start);
    if (build->output.len > 2 * OUTPUT_KEPT)
        buf_consume(&build->output, build->output.len - OUTPUT_KEPT);
}

static int follow(struct build *build, struct error *err)
{
    struct child *monitor = &build->helper.monitor;
    AUTO_BUF struct buf pending = { 0 };
    char latest[LINE_SHOWN + 1] = "";
    const uint64_t began = monotonic_milliseconds();
    int result = 0;
    while (result >= 0 && (monitor->pid > 0 || monitor->output >= 0)) {
        result = child_poll(monitor, &pending, POLL_MS);
        take_lines(build, &pending, monitor->output < 0, latest);
        if (build->options.output < 0)
            progress("set-up (%ju s): %s", (uintmax_t)(monotonic_milliseconds() - began) / 1000,
                     latest);
    }
    progress_end();
    return result < 0 ? fail(err, result, "cannot read its output: %m")
                      : helper_box_result(&build->helper, err);
}

static int run_commands(struct build *build, struct error *err)
{
    AUTO_STRLIST struct strlist argv = { 0 };
    strlist_add_all(&argv, (char *[]){ (BOX_PROGRAMS "/sudo"), "-E", "-H", "/bin/sh", "-c",
                                       RUN_EACH, "setup", NULL });
    if (strlist_add_all(&argv, build->policy->system.setup.run.items) < 0 || argv.failed)
        return fail_memory(err);
    TRY(helper_box_start(&build->helper, argv.items, 0, err));
    int code = follow(build, err);
    if (code == 0)
        return 0;
    fd_write_all(STDERR_FILENO, buf_text(&build->output), build->output.len);
    if (code < 0)
        return code;
    return fail(err, -EIO,
                "the last command above exited with %d, so nothing is kept; mend it at %s. A host "
                "that it needs goes under system.setup.network",
                code, policy_origin(build->policy, "system.setup.run"));
}

static int unpack(const struct box *helper, int draft, struct error *err)
{
    AUTO_CLOSE int tree =
        box_own_folder(&(struct box){ .fd = draft, .uid = helper->uid }, IMAGE_ROOT, err);
    TRY(tree);
    AUTO_CLOSE int archives = open_beneath(helper->fd, SAVED_ROOT, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int owned = create_beneath(draft, SETUP_OWNED, O_WRONLY | O_EXCL, 0600);
    if (archives < 0 || owned < 0 || mkdirat(draft, SETUP_EMPTY, 0755) < 0)
        return fail(err, -errno, "%m");
    char uid[16];
    snprintf(uid, sizeof uid, "%u", helper->uid);
    const int fds[] = {
        -1,
        -1,
        -1,
        [UNPACK_FD_ARCHIVES] = archives,
        [UNPACK_FD_TREE] = tree,
        [UNPACK_FD_OWNED] = owned,
    };
    const struct spawn how = { .argv = (char *const[]){ "cordon-init", UNPACK_OPTION, uid, NULL },
                               .fds = fds,
                               .fd_count = COUNT(fds),
                               .own_session = true };
    AUTO(child_free) struct child child = CHILD_INIT;
    TRY(child_start(&how, CAPTURE_ERRORS, &child, err));
    int code = child_finish(&child, NULL, 0, "unpacking the set-up", err);
    progress_end();
    return code <= 0 ? code : fail(err, -EBADMSG, "%s", child_last_words(&child).text);
}

/* One rename makes the result appear complete. It is held from before that. */
static int publish(struct build *build, const struct setup_key *key, struct error *err)
{
    const struct box *helper = &build->helper.box;
    AUTO_CLOSE int draft = mkdirat(helper->fd, DRAFT, 0700) < 0
                               ? last_errno()
                               : open_beneath(helper->fd, DRAFT, O_RDONLY | O_DIRECTORY);
    if (draft < 0 || flock(draft, LOCK_SH) < 0)
        return fail(err, -errno, "cannot make a folder for its result: %m");
    if (unpack(helper, draft, err) < 0)
        return fail_within(err, "cannot unpack its result");
    struct box result = BOX_INIT;
    uint8_t random[IMAGE_ID_MAX / 2];
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(result.image, sizeof result.image, random, sizeof random);
    if (syncfs(draft) < 0 || renameat(helper->fd, DRAFT, build->images, result.image) < 0)
        return fail(err, -errno, "cannot keep its result: %m");
    TRY(image_note(build->images, key->text, &result, err));
    memcpy(build->box->setup, result.image, sizeof result.image);
    return take_fd(&draft);
}

static int build_anew(struct build *build, struct error *err)
{
    struct box *helper = &build->helper.box;
    struct setup_key key;
    if (!(helper->workspace = strdup(build->box->workspace)))
        return fail_memory(err);
    memcpy(helper->image, build->box->image, sizeof helper->image);
    helper->emulates = build->box->emulates;
    TRY(helper_box_create(build->state, &build->own_policy, "setup", &build->helper, err));
    TRY(finish_key(build, helper, &key, err));
    say("running the set-up, in box %s; later boxes of this workspace reuse its result",
        helper->name);
    TRY(run_commands(build, err));
    return publish(build, &key, err);
}

static bool hold_known(const struct build *build, const struct setup_key *key)
{
    struct box result = BOX_INIT;
    if (build->options.rebuilds || image_hold_noted(build->images, key->text, &result) < 0)
        return false;
    memcpy(build->box->setup, result.image, sizeof result.image);
    return true;
}

static int obtain(struct build *build, struct error *err)
{
    struct setup_key key;
    TRY(build->images = state_folder(build->state, IMAGES_FOLDER, err));
    TRY(begin_key(build, err));
    TRY(finish_key(build, NULL, &key, err));
    if (hold_known(build, &key))
        return 0;
    AUTO_CLOSE int lock = image_lock_source(build->images, key.text, "running the set-up", err);
    TRY(lock);
    if (hold_known(build, &key))
        return 0;
    TRY(build_anew(build, err));
    return 1;
}

int setup_obtain(const struct state *state, const struct policy *policy,
                 struct setup_options options, struct box *box, struct error *err)
{
    if (text_equal(policy->tier, "wasm"))
        return fail(err, -ENOTSUP,
                    "the wasm tier has no system, so no system.setup; leave that out, or use "
                    "--tier gvisor");
    AUTO(build_close)
    struct build build = { .state = state, policy, options, box, -1, .helper = HELPER_BOX_INIT };
    int result = obtain(&build, err);
    return result < 0 ? fail_within(err, "the set-up failed") : result;
}
