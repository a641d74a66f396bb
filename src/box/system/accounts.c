/* Init is a static program, so it reads these files itself, and not through NSS. */
#include "box/system/system.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/link/system.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>

static void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

/* Both files have the name first, and the number third. */
static bool is_same_account(const char *line, const char *other)
{
    size_t name_len = strcspn(line, ":");
    const char *number = strchr(line + name_len + !!line[name_len], ':');
    const char *other_number = strchr(other, ':') ? strchr(strchr(other, ':') + 1, ':') : NULL;
    return strncmp(line, other, name_len + 1) == 0 ||
           (number && other_number && strtol(number + 1, NULL, 10) == BOX_UID &&
            strtol(other_number + 1, NULL, 10) == BOX_UID);
}

static int read_lines(const char *folder, const char *name, struct strlist *lines)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    AUTO_BUF struct buf text = { 0 };
    file_read(AT_FDCWD, path, &text);
    char *rest = text.data;
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (line[0])
            strlist_add(lines, line);
    return lines->failed;
}

/* The generated file's second line is the user's, and replaces the base's account of that name or
 * number. Its others only fill gaps. */
int accounts_merge(int etc, const char *name)
{
    AUTO_STRLIST struct strlist own = { 0 }, base = { 0 };
    AUTO_BUF struct buf text = { 0 };
    if (faccessat(etc, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    TRY(read_lines("/etc", name, &own));
    TRY(read_lines(SYSTEM_BASE "/etc", name, &base));
    for (size_t i = 0; i < base.count && own.count > 1; i++)
        if (!is_same_account(own.items[1], base.items[i]))
            buf_printf(&text, "%s\n", base.items[i]);
    for (size_t i = 0; i < own.count; i++) {
        bool is_there = false;
        for (size_t j = 0; j < base.count && i != 1; j++)
            is_there |= is_same_account(own.items[i], base.items[j]);
        if (!is_there)
            buf_printf(&text, "%s\n", own.items[i]);
    }
    TRY(text.failed);
    AUTO_CLOSE int file = create_beneath(etc, name, O_WRONLY | O_EXCL, 0644);
    return file < 0 ? file : fd_write_all(file, text.data, text.len);
}

static bool names(const char *word, const char *name, unsigned number)
{
    uint64_t wanted = 0;
    return word[0] == '#' ? parse_number(word + 1, INT32_MAX, &wanted) == 0 && wanted == number
                          : text_equal(word, name);
}

int account_find(const char *word, struct account *account)
{
    AUTO(close_file) FILE *file = fopen("/etc/passwd", "re");
    for (const struct passwd *entry; file && (entry = fgetpwent(file));) {
        if (!names(word, entry->pw_name, entry->pw_uid))
            continue;
        *account = (struct account){ .uid = entry->pw_uid, .gid = entry->pw_gid };
        text_copy(account->name, sizeof account->name, entry->pw_name);
        text_copy(account->home, sizeof account->home, entry->pw_dir);
        return text_copy(account->shell, sizeof account->shell,
                         entry->pw_shell[0] ? entry->pw_shell : "/bin/sh");
    }
    return -ENOENT;
}

int account_of_uid(uid_t uid, struct account *account)
{
    char word[16];
    snprintf(word, sizeof word, "#%u", uid);
    return account_find(word, account);
}

int group_find(const char *word, gid_t *gid)
{
    AUTO(close_file) FILE *file = fopen("/etc/group", "re");
    for (const struct group *entry; file && (entry = fgetgrent(file));)
        if (names(word, entry->gr_name, entry->gr_gid)) {
            *gid = entry->gr_gid;
            return 0;
        }
    return -ENOENT;
}

void groups_put(const char *name, struct buf *out)
{
    AUTO(close_file) FILE *file = fopen("/etc/group", "re");
    for (const struct group *entry; file && (entry = fgetgrent(file));)
        for (char *const *member = entry->gr_mem; *member; member++)
            if (text_equal(*member, name))
                buf_put_u32(out, entry->gr_gid);
}
