#include "services/verify/lab.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"
#include "services/verify/canary.h"
#include "services/verify/processes.h"

#include <signal.h>
#include <sodium.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#define SWEEPS_MAX 500
#define SWEEP_MICROSECONDS 10000

static volatile sig_atomic_t interruption;
static volatile sig_atomic_t worker;

static void on_interrupt(int number)
{
    interruption = number;
    if (worker > 0)
        kill(worker, number);
}

int lab_check_interrupt(struct error *err)
{
    return interruption ? fail(err, -EINTR, "interrupted") : 0;
}

void lab_forget_interrupt(void)
{
    interruption = 0;
}

static int become_worker(struct error *err)
{
    static const int interrupts[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
    for (size_t i = 0; i < COUNT(interrupts); i++)
        sigaction(interrupts[i], &(struct sigaction){ .sa_handler = on_interrupt }, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    worker = fork();
    if (worker < 0)
        return fail(err, -errno, "cannot start the run: %m");
    if (worker > 0) {
        int code = spawn_wait(worker);
        _exit(interruption ? 128 + interruption : code);
    }
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return fail(err, -errno, "cannot watch over the run's processes: %m");
    return 0;
}

struct token token_new(void)
{
    struct token token;
    uint8_t bytes[(sizeof token.text - 1) / 2];
    randombytes_buf(bytes, sizeof bytes);
    sodium_bin2hex(token.text, sizeof token.text, bytes, sizeof bytes);
    return token;
}

/* Every user may enter the folder, so that only the sandbox keeps a box from a canary. */
const char *lab_folder_in(struct lab *lab, const char *parent)
{
    AUTO_FREE char *path = path_join(parent, "cordon-verify-XXXXXX");
    if (!path || !mkdtemp(path))
        return NULL;
    if (chmod(path, 0711) < 0 || strlist_add(&lab->temp_folders, path) < 0) {
        rmdir(path);
        return NULL;
    }
    return lab->temp_folders.items[lab->temp_folders.count - 1];
}

static bool can_hold_scratch(const char *parent, const struct strlist *avoid)
{
    struct statvfs mounted;
    if (statvfs(parent, &mounted) < 0 || (mounted.f_flag & ST_NOEXEC))
        return false;
    /* Cordon refuses read paths in these folders. */
    if (path_within(parent, "/run") || path_within(parent, "/dev"))
        return false;
    for (size_t i = 0; i < avoid->count; i++)
        if (path_within(parent, avoid->items[i]))
            return false;
    return true;
}

static int make_scratch(struct lab *lab, const struct strlist *avoid, struct error *err)
{
    const char *const places[] = { getenv("TMPDIR"), "/tmp", "/var/tmp" };
    for (size_t i = 0; i < COUNT(places) && !lab->path; i++) {
        AUTO_FREE char *parent = places[i] ? realpath(places[i], NULL) : NULL;
        if (parent && can_hold_scratch(parent, avoid))
            lab->path = lab_folder_in(lab, parent);
    }
    if (!lab->path)
        return fail(err, -ENOENT,
                    "found no place for a scratch folder; set TMPDIR to a folder where you can "
                    "write and run programs, and which the policy does not lend");
    lab->lent = path_join(lab->path, "lent");
    lab->probe = path_join(lab->path, "lent/cordon-probe");
    return lab->lent && lab->probe ? 0 : fail_memory(err);
}

static int copy_probe(const struct lab *lab, struct error *err)
{
    AUTO_FREE char *original = installed_path("cordon-probe", err);
    AUTO_BUF struct buf program = { 0 };
    if (!original)
        return error_code(err->code);
    int result = file_read(AT_FDCWD, original, &program);
    if (result < 0)
        return fail(err, result, "cannot read %s: %m; build or install Cordon again", original);
    return canary_plant(lab->probe, program.data, program.len, 0755, err);
}

int lab_open(struct lab *lab, const struct strlist *avoid, struct error *err)
{
    if (sodium_init() < 0)
        return fail(err, -EIO, "cannot start libsodium");
    TRY(become_worker(err));
    TRY(make_scratch(lab, avoid, err));
    TRY(copy_probe(lab, err));
    lab_network_open(lab);
    return 0;
}

/* Kills only direct children, whose pids cannot be reused until they are waited for. This process
 * is a subreaper, so it inherits their children, and the next sweep kills those. */
static void end_children(void)
{
    for (int sweep = 0; sweep < SWEEPS_MAX; sweep++) {
        pid_t ended;
        while ((ended = waitpid(-1, NULL, WNOHANG)) > 0)
            continue;
        AUTO(process_list_free) struct process_list list = { 0 };
        if (ended < 0 || process_list_read(&list) < 0)
            return;
        for (size_t i = 0; i < list.count; i++)
            if (list.items[i].parent == getpid())
                kill(list.items[i].pid, SIGKILL);
        usleep(SWEEP_MICROSECONDS);
    }
}

void lab_close(struct lab *lab)
{
    if (lab->path)
        end_children();
    for (size_t i = 0; i < lab->temp_folders.count; i++) {
        AUTO_FREE char *parent = path_parent(lab->temp_folders.items[i]);
        AUTO_CLOSE int dir = parent ? open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
        if (tree_remove(dir, path_name(lab->temp_folders.items[i])) < 0)
            say("cannot remove the scratch folder %s; remove it yourself",
                lab->temp_folders.items[i]);
    }
    strlist_free(&lab->temp_folders);
    lab->path = NULL;
    free(take_ptr(&lab->lent));
    free(take_ptr(&lab->probe));
    close_fd(&lab->users);
    close_fd(&lab->network);
}
