/* The box's system may not know the user's terminal, so a job brings its terminfo entry along. */
#include "box/command.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/link/control.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#define TERMINFO_FOLDER BOX_RUNTIME "/terminfo"

static char **find_setting(const struct strlist *envp, const char *prefix)
{
    for (size_t i = 0; i < envp->count; i++)
        if (text_after(envp->items[i], prefix))
            return &envp->items[i];
    return NULL;
}

static int write_entry(const char *name, const char *hex)
{
    AUTO_BUF struct buf entry = { 0 };
    for (; hex[0] && hex[1]; hex += 2)
        buf_put_u8(&entry, (uint8_t)strtoul((char[]){ hex[0], hex[1], '\0' }, NULL, 16));
    TRY(entry.failed);
    char path[PATH_MAX];
    snprintf(path, sizeof path, TERMINFO_FOLDER "/%c", name[0]);
    mkdir(TERMINFO_FOLDER, 0755);
    mkdir(path, 0755);
    snprintf(path, sizeof path, TERMINFO_FOLDER "/%c/%s", name[0], name);
    unlink(path);
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return file < 0 ? last_errno() : fd_write_all(file, entry.data, entry.len);
}

/* If the entry cannot be written, programs still find the system's. */
int command_install_terminfo(struct strlist *envp)
{
    char **entry = find_setting(envp, TERMINFO_ENTRY "="), **type = find_setting(envp, "TERM=");
    if (!entry || !type)
        return 0;
    write_entry(strchr(*type, '=') + 1, strchr(*entry, '=') + 1);
    char *setting = text_format("%s=" TERMINFO_FOLDER,
                                find_setting(envp, "TERMINFO=") ? TERMINFO_ENTRY : "TERMINFO");
    if (!setting)
        return -ENOMEM;
    free(*entry);
    *entry = setting;
    return 0;
}
