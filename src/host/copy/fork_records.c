/* Gives a fork its parent's records. Only Cordon has written these. */
#include "host/copy/fork.h"
#include "host/state/history.h"
#include "lib/base/copy.h"
#include "lib/base/folder.h"

#include <fnmatch.h>

#define SHARED_DEPTH_MAX 8

static int copy_record(int from, int to, const char *name)
{
    AUTO_CLOSE int copy = copy_file(from, name, to, name, 0600);
    return copy < 0 ? copy : 0;
}

/* The second copy never changes, so that a sum over all boxes can leave it out. */
static int copy_usage(int from, int to, const char *name)
{
    TRY(copy_record(from, to, name));
    AUTO_CLOSE int copy = copy_file(to, name, to, INHERITED_USAGE_FILE, 0600);
    return copy < 0 ? copy : 0;
}

/* For a file that has as many names as its file system allows. */
static int copy_shared(int from, int to, const char *name)
{
    AUTO_CLOSE int copy = copy_file(from, name, to, name, 0600);
    TRY(copy);
    return fchmod(copy, 0444) < 0 ? last_errno() : 0;
}

/* The folders are open to all, because a box of root's reads lent/ under a uid of its own. */
static int share_tree(int from, int to, const char *name, int depth)
{
    struct stat status;
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return last_errno();
    if (!S_ISDIR(status.st_mode)) {
        if (linkat(from, name, to, name, 0) == 0)
            return 0;
        return S_ISREG(status.st_mode) ? copy_shared(from, to, name) : last_errno();
    }
    AUTO_CLOSE int source = open_beneath(from, name, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int target = make_folders_beneath(to, name, 0755);
    AUTO_STRLIST struct strlist names = { 0 };
    TRY(depth == SHARED_DEPTH_MAX ? -ELOOP : target);
    TRY(fchmod(target, 0755) < 0 ? last_errno() : 0);
    TRY(source < 0 ? source : folder_list(source, &names));
    for (size_t i = 0; i < names.count; i++)
        TRY(share_tree(source, target, names.items[i], depth + 1));
    return 0;
}

static int share_record(int from, int to, const char *name)
{
    return share_tree(from, to, name, 0);
}

/* What never changes once it is written is shared by hard link. A name that is not here stays with
 * the parent: its output, its last diff, and its server's and fleet's marks. */
static const struct {
    const char *pattern;
    int (*inherit)(int from, int to, const char *name);
} records[] = {
    { STORED_POLICY, copy_record },
    { BOX_APPROVALS_FILE, copy_record },
    { TOKEN_USAGE_FILE, copy_usage },
    { MCP_SERVERS_FILE, copy_record },
    { AGENT_FOLDER_FILE, copy_record },
    { ORIGIN_FILE, copy_record },
    { RESTORED_FILE, copy_record },
    { APPLY_RECORD_PREFIX "[0-9]*", share_record },
    { SYNC_RECORD_PREFIX "[0-9]*", share_record },
    { SYNC_ORIGIN_PREFIX "[0-9]*", share_record },
    { CHECKPOINTS_FOLDER, share_record },
    { CONTENTS_FOLDER, share_record },
    { LENT_FOLDER, share_record },
};

static int inherit_records(const struct box *parent, const struct box *fork, struct error *err)
{
    AUTO_STRLIST struct strlist names = { 0 };
    int result = folder_list(parent->fd, &names);
    if (result < 0)
        return fail(err, result, "cannot list the records of box %s: %m", parent->name);
    for (size_t i = 0; i < names.count; i++)
        for (size_t row = 0; row < COUNT(records); row++)
            if (fnmatch(records[row].pattern, names.items[i], 0) == 0 &&
                (result = records[row].inherit(parent->fd, fork->fd, names.items[i])) < 0)
                return fail(err, result, "cannot copy '%s' of box %s: %m", names.items[i],
                            parent->name);
    return 0;
}

/* The mode is 0 if nothing is there. */
static struct version stamp_of(int folder, const char *path)
{
    AUTO_CLOSE int fd = open_beneath(folder, path, O_PATH | O_NOFOLLOW);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 ? version_of(&status) : (struct version){ 0 };
}

/* A scan takes a file for unchanged if it has the inode and times that the base recorded. Where
 * that still holds in the parent, now that the copy is done, the base gets those of the fork's
 * file. */
static int restamp_base(const struct box *parent, const struct box *fork, struct error *err)
{
    AUTO_CHANGES struct changes base = { 0 };
    AUTO_CLOSE int theirs = open_beneath(parent->fd, COPY_FOLDER, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int ours = open_beneath(fork->fd, COPY_FOLDER, O_PATH | O_DIRECTORY);
    const int64_t base_time = stamp_of(parent->fd, BASE_FILE).mtime;
    TRY(base_load(parent->fd, &base, err));
    for (size_t i = 0; i < base.count; i++) {
        struct version *known = &base.items[i].after;
        if (!version_has_content(known))
            continue;
        const struct version old = stamp_of(theirs, base.items[i].path);
        bool is_unchanged = version_same_stamp(known, &old) &&
                            (known->ctime < base_time || known->size > FILE_SIZE_MAX);
        const struct version new =
            is_unchanged ? stamp_of(ours, base.items[i].path) : (struct version){ 0 };
        known->inode = new.inode;
        known->ctime = new.ctime;
    }
    return base_save(fork->fd, &base, err);
}

/* A .git that is older than the base counts as never written, and its index is then not read. A
 * change of owner that changes nothing renews its ctime. */
static int mark_git_written(const struct box *fork, struct error *err)
{
    AUTO(origin_free) struct origin origin = { 0 };
    AUTO_CLOSE int copy = open_beneath(fork->fd, COPY_FOLDER, O_PATH | O_DIRECTORY);
    TRY(origin_load(fork->fd, &origin, err));
    for (size_t i = 0; i < origin.repository_count; i++) {
        AUTO_CLOSE int top = open_beneath(copy, origin.repositories[i].path, O_PATH | O_DIRECTORY);
        AUTO_CLOSE int git = top < 0 ? top : open_beneath(top, ".git", O_PATH | O_NOFOLLOW);
        if (git >= 0 && fchownat(git, "", (uid_t)-1, (gid_t)-1, AT_EMPTY_PATH) < 0)
            return fail(err, -errno, "cannot prepare the .git of box %s: %m", fork->name);
    }
    return 0;
}

int fork_records(const struct box *parent, const struct box *fork, struct error *err)
{
    TRY(inherit_records(parent, fork, err));
    TRY(parent->has_snapshot ? restamp_base(parent, fork, err) : 0);
    return mark_git_written(fork, err);
}
