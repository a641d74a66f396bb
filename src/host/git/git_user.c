/* Asking git takes a tenth of a process-tier start, so its answer is kept for as long as the files
 * that it would read hold the same. */
#include "host/git/git_user.h"

#include "host/git/git.h"
#include "host/git/git_config.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <sodium.h>

#define CACHE "git-user"

struct fingerprint {
    char text[2 * crypto_generichash_BYTES + 1];
};

/* False if the answer may depend on other files than the usual ones. */
static bool take_fingerprint(const char *home, struct fingerprint *fingerprint)
{
    const char *xdg = getenv("XDG_CONFIG_HOME");
    AUTO_STRLIST struct strlist files = { 0 };
    strlist_add(&files, "/etc/gitconfig");
    strlist_addf(&files, "%s/.gitconfig", home);
    strlist_addf(&files, "%s%s/git/config", xdg && xdg[0] ? xdg : home,
                 xdg && xdg[0] ? "" : "/.config");
    AUTO_BUF struct buf all = { .failed = files.failed };
    for (size_t i = 0; i < files.count; i++) {
        buf_printf(&all, "\n%s\n", files.items[i]);
        file_read(AT_FDCWD, files.items[i], &all);
    }
    for (char **variable = environ; *variable; variable++)
        if (text_after(*variable, "GIT_CONFIG"))
            return false;
    if (all.failed || strcasestr(buf_text(&all), "[include"))
        return false;
    uint8_t hash[crypto_generichash_BYTES];
    crypto_generichash(hash, sizeof hash, (const uint8_t *)all.data, all.len, NULL, 0);
    sodium_bin2hex(fingerprint->text, sizeof fingerprint->text, hash, sizeof hash);
    return true;
}

static int ask_git(struct buf *out)
{
    const struct git git = { GIT_AS_USER, "/dev/null" };
    AUTO_BUF struct buf listing = { 0 };
    AUTO(git_run_free) struct git_run run = GIT_RUN_INIT;
    const int none_found = 1;
    TRY(git_start(&git, GIT_ARGUMENTS("config", "-z", "--get-regexp", "^user\\.(name|email)$"), -1,
                  -1, &run, &(struct error){ 0 }));
    TRY(git_finish(&run, none_found, &listing, &(struct error){ 0 }));
    return git_config_carry(&listing, out);
}

int git_user_settings(const struct state *state, struct buf *out)
{
    struct fingerprint fingerprint = { 0 };
    bool can_keep = take_fingerprint(state->home, &fingerprint);
    AUTO_BUF struct buf kept = { 0 };
    if (!can_keep || file_read(state->fd, CACHE, &kept) < 0 ||
        !text_after(buf_text(&kept), fingerprint.text)) {
        buf_reset(&kept);
        buf_add_text(&kept, fingerprint.text);
        /* With no git, or settings that it cannot read, there is nothing to add. */
        if (ask_git(&kept) < 0)
            return kept.failed;
        if (can_keep)
            file_replace(state->fd, CACHE, kept.data, kept.len, SURVIVES_KILL);
    }
    return buf_add_text(out, buf_text(&kept) + strlen(fingerprint.text));
}
