/* Root inside a box, and its writable system. None of this runs in a box without sudo.
 *
 *   keeper.c       the first process: stays root, outside the box's pid namespace
 *   system_root.c  mounts an overlay in memory on each top folder, and enters the result
 *   accounts.c     /etc/passwd and /etc/group
 *   saver.c        the keeper's child that saves what has changed, with archive.h
 *   sudo_server.c  runs one command for `sudo`, as a child of the keeper
 *   unpack.c       on the host, and confined: unpacks what a set-up built
 *   sudo*.c        the `sudo` command, which is an ordinary program
 */
#pragma once

#include "box/init.h"
#include "box/system/archive.h"

/* The folders of SYSTEM_CHANGES that are saved. */
enum system_part {
    PART_ROOT,       /* the upper layers, each at its own path */
    PART_CONTAINERS, /* a container engine's storage, which cannot lie on an overlay */
    SYSTEM_PARTS,
};

/* keeper.c. The caller must be root, and pid 1. In a box with sudo this returns in a child, the
 * box's own pid 1, which is still root. In any other box it does nothing. */
int system_start(const struct platform *platform, struct error *err);
bool system_is_writable(void);

/* system_root.c. Restores the saved PARTS, and makes them the root, with the CARRIED paths of the
 * present one on top. It has no /proc yet. */
int system_enter_root(const struct strlist *carried, struct archived_folder parts[SYSTEM_PARTS],
                      struct error *err);
/* Gives the caller a mount namespace in which /usr and /etc are read-only. */
int system_enter_user_view(struct error *err);

/* accounts.c. */
struct account {
    char name[256];
    uid_t uid;
    gid_t gid;
    char home[4096];
    char shell[4096];
};

/* Makes the file NAME in the folder ETC, unless it is there: the base's, with the box's user. */
int accounts_merge(int etc, const char *name);
/* WORD is a name, or "#" and a number. These give -ENOENT if there is none. */
int account_find(const char *word, struct account *account);
int account_of_uid(uid_t uid, struct account *account);
int group_find(const char *word, gid_t *gid);
/* Appends, as u32 fields, the groups that have NAME as a member. */
void groups_put(const char *name, struct buf *out);

/* saver.c. */
enum save_kind {
    SAVE_ROOT = 'r',
    SAVE_ALL = 'a',
    SAVE_LAST = 'l',
};

_Noreturn void saver_run(const struct platform *platform,
                         struct archived_folder parts[SYSTEM_PARTS], int listening);
/* Returns once the system is saved. */
int system_save(enum save_kind kind, struct error *err);
/* Ends root's processes, which the caller may be unable to signal, and saves for the last time. */
int system_finish(struct error *err);

/* system_socket.c. Blocking local sockets that anyone in the box may use. */
int system_listen(const char *path, struct error *err);
int system_dial(const char *path);

/* unpack.c. */
_Noreturn void unpack_main(const char *user);
