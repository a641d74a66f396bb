#include "services/verify/processes.h"

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <limits.h>
#include <stdio.h>

void process_list_free(struct process_list *list)
{
    free(list->items);
    *list = (struct process_list){ 0 };
}

static int read_proc_file(pid_t pid, const char *file, struct buf *out)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    return file_read(AT_FDCWD, path, out);
}

/* "PID (NAME) STATE PARENT ...", where NAME may hold any character. */
static bool read_stat(struct process *process)
{
    AUTO_BUF struct buf status = { 0 };
    if (read_proc_file(process->pid, "stat", &status) < 0)
        return false;
    const char *open = strchr(buf_text(&status), '('), *close = strrchr(buf_text(&status), ')');
    if (!open || !close || close < open || strlen(close) < sizeof ") S 1" - 1)
        return false;
    snprintf(process->name, sizeof process->name, "%.*s", (int)(close - open - 1), open + 1);
    process->parent = (pid_t)strtol(close + strlen(") S "), NULL, 10);
    return true;
}

int process_list_read(struct process_list *list)
{
    AUTO_CLOSE int proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRLIST struct strlist names = { 0 };
    TRY(proc < 0 ? last_errno() : folder_list(proc, &names));
    for (size_t i = 0; i < names.count; i++) {
        uint64_t pid;
        if (parse_number(names.items[i], INT_MAX, &pid) < 0)
            continue;
        struct process found = { .pid = (pid_t)pid };
        if (!read_stat(&found))
            continue;
        struct process *added = ARRAY_APPEND(list->items, list->count);
        if (!added)
            return -ENOMEM;
        *added = found;
    }
    return 0;
}

static const struct process *find(const struct process_list *list, pid_t pid)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].pid == pid)
            return &list->items[i];
    return NULL;
}

bool process_is_descendant(const struct process_list *list, const struct process *process)
{
    /* The list is not an atomic snapshot, so reused pids could form a cycle. */
    for (size_t steps = 0; process && steps < list->count; steps++) {
        if (process->parent == getpid())
            return true;
        process = find(list, process->parent);
    }
    return false;
}

bool process_contains(const struct process *process, const char *text)
{
    AUTO_BUF struct buf shown = { 0 };
    read_proc_file(process->pid, "cmdline", &shown);
    read_proc_file(process->pid, "environ", &shown);
    return memmem(buf_text(&shown), shown.len, text, strlen(text)) != NULL;
}

struct namespace_name pid_namespace(void)
{
    struct namespace_name name;
    char link[48] = { 0 };
    AUTO_BUF struct buf boot = { 0 };
    if (readlink("/proc/self/ns/pid", link, sizeof link - 1) < 0)
        link[0] = '\0';
    file_read(AT_FDCWD, BOOT_ID_FILE, &boot);
    snprintf(name.text, sizeof name.text, "%s %.36s", link, buf_text(&boot));
    return name;
}
