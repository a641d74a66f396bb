#include "host/diff/scratch.h"

#include "lib/base/copy.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <sodium.h>
#include <sys/file.h>

#define WORK_SECONDS 300

/* Nothing here outlives the command, so nothing is worth compressing or syncing. */
static const char settings[] = "[core]\n"
                               "bare = true\n"
                               "looseCompression = 0\n"
                               "fsync = none\n"
                               "protectNTFS = false\n"
                               "safecrlf = false\n"
                               "[fastimport]\n"
                               "unpackLimit = 0\n";

void scratch_close(struct scratch *scratch)
{
    if (scratch->dir >= 0)
        tree_remove(scratch->parent, scratch->name);
    close_fd(&scratch->dir);
    close_fd(&scratch->lock);
    free(take_ptr(&scratch->path));
    free(take_ptr(&scratch->git_dir));
}

static void remove_abandoned(int box_dir)
{
    AUTO_STRLIST struct strlist names = { 0 };
    folder_list(box_dir, &names);
    for (size_t i = 0; i < names.count; i++) {
        if (!text_after(names.items[i], SCRATCH_PREFIX))
            continue;
        AUTO_CLOSE int dir = open_beneath(box_dir, names.items[i], O_PATH | O_DIRECTORY);
        AUTO_CLOSE int lock = open_beneath(dir, "lock", O_RDWR);
        if (lock == -ENOENT || flock(lock, LOCK_EX | LOCK_NB) == 0)
            tree_remove(box_dir, names.items[i]);
    }
}

int scratch_open(const struct state *state, const struct box *box, bool uses_sha256,
                 struct scratch *scratch, struct error *err)
{
    remove_abandoned(box->fd);
    snprintf(scratch->name, sizeof scratch->name, SCRATCH_PREFIX "%08x", randombytes_random());
    scratch->parent = box->fd;
    scratch->uses_sha256 = uses_sha256;
    scratch->path = box_path(state, box, scratch->name);
    scratch->git = (struct git){
        .trust = GIT_CONFINED,
        .readable = { scratch->path },
        .uid = box->uid,
        .seconds = WORK_SECONDS,
    };
    scratch->dir = scratch->path ? make_folders_beneath(box->fd, scratch->name, 0700) : -ENOMEM;
    scratch->lock = scratch->dir < 0 ? scratch->dir : file_lock(scratch->dir, "lock");
    if (scratch->lock < 0)
        return fail(err, scratch->lock, "cannot make a working folder in %s: %m", state->path);
    return 0;
}

int scratch_file(const struct scratch *scratch, const char *name, struct error *err)
{
    unlinkat(scratch->dir, name, 0);
    int fd = create_beneath(scratch->dir, name, O_RDWR | O_EXCL, 0600);
    return fd < 0 ? fail(err, fd, "cannot write in %s: %m", scratch->path) : fd;
}

static int make_repository(const struct scratch *scratch)
{
    static const char head[] = "ref: refs/heads/none\n";
    AUTO_BUF struct buf config = { 0 };
    buf_add_text(&config, settings);
    if (scratch->uses_sha256)
        buf_add_text(&config, "[core]\nrepositoryFormatVersion = 1\n"
                              "[extensions]\nobjectFormat = sha256\n");
    TRY(config.failed);
    AUTO_CLOSE int dir = make_folders_beneath(scratch->dir, "git", 0700);
    TRY(dir);
    if (mkdirat(dir, "objects", 0700) < 0 || mkdirat(dir, "refs", 0700) < 0)
        return last_errno();
    TRY(file_replace(dir, "HEAD", head, strlen(head), SURVIVES_KILL));
    TRY(file_replace(dir, "config", config.data, config.len, SURVIVES_KILL));
    TRY(chown_if_root(dir, "objects", scratch->git.uid));
    TRY(chown_if_root(dir, "refs", scratch->git.uid));
    return chown_if_root(dir, "", scratch->git.uid);
}

int scratch_make_repository(struct scratch *scratch, struct error *err)
{
    if (scratch->git_dir)
        return 0;
    int result = make_repository(scratch);
    if (result < 0)
        return fail(err, result, "cannot write in %s: %m", scratch->path);
    scratch->git_dir = path_join(scratch->path, "git");
    scratch->git.git_dir = scratch->git.writable = scratch->git_dir;
    return scratch->git_dir ? 0 : fail_memory(err);
}
