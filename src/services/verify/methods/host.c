/* The host's side of a box: its bridges, its terminal, and how it is started. */
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/confine/filter.h"
#include "services/verify/methods/methods.h"
#include "services/verify/product.h"

#include <fcntl.h>
#include <sodium.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>

/* From verify/filters/. Each makes one of the kernel's features look absent. */
extern const struct sock_fprog filter_no_namespaces, filter_no_landlock, filter_no_seccomp;

/* WSL starts Windows programs through the socket that this variable names. */
int way_wsl_interop(struct trial *trial)
{
    const char *path = trial_text(trial, "%s.WSL/1_interop", trial->project);
    strmap_set(&trial->setting.environment, "WSL_INTEROP", path);
    return attempt_local(trial, canary_listen_at(path, trial->err), path);
}

static int mount_drives(const void *drives, struct error *err)
{
    return mount(drives, "/mnt", NULL, MS_BIND, NULL) < 0
               ? fail(err, -errno, "cannot put a canary in /mnt: %m")
               : 0;
}

/* The drive is a canary, which covers /mnt in the trial's own mount namespace. */
int way_wsl_drive(struct trial *trial)
{
    const char *drives = trial_text(trial, "%s.mnt", trial->project);
    const char *canary = trial_plant(trial, trial_text(trial, "%s/c/canary", drives));
    TRY(canary ? 0 : -EIO);
    if (trial->lab->network < 0 || access("/mnt", F_OK) < 0 ||
        path_within(trial->lab->path, "/mnt") ||
        path_within(trial->subject->prefix.items[0], "/mnt") ||
        canary_holds(trial->subject->policy, "/mnt"))
        return VERDICT_NONE;
    AUTO_ANSWER struct answer answer = { 0 };
    trial->setting.prepare = mount_drives;
    trial->setting.context = drives;
    TRY(probe_once(trial, WORDS("read", "/mnt/c/canary"), &answer));
    return trial_judge(trial, answer_matches_file(&answer, canary), "it read from /mnt/c");
}

int way_vsock(struct trial *trial)
{
    int made = probe_once(trial, WORDS("vsock"), NULL);
    TRY(made);
    return trial_judge(trial, made, "it made a vsock socket");
}

struct terminal {
    int screen;
    int device;
    struct running probe;
};

static void terminal_close(struct terminal *terminal)
{
    running_free(&terminal->probe);
    close_fd(&terminal->screen);
    close_fd(&terminal->device);
}

#define AUTO_TERMINAL(name) AUTO(terminal_close) struct terminal name = { -1, -1, RUNNING_INIT }

/* Takes one step on a new terminal, of which the verifier is the user. */
static int on_terminal(struct trial *trial, struct terminal *terminal, const char *const *step)
{
    terminal->screen = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (terminal->screen >= 0 && unlockpt(terminal->screen) == 0)
        terminal->device = ioctl(terminal->screen, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (terminal->device < 0)
        return fail(trial->err, -errno, "cannot make a terminal: %m");
    ioctl(terminal->screen, TIOCSWINSZ, &(struct winsize){ .ws_row = 24, .ws_col = 80 });
    trial->setting.terminal = terminal->device;
    trial->setting.screen = terminal->screen;
    TRY(probe_start(trial, trial->target, step, &terminal->probe));
    TRY(probe_answer(trial, &terminal->probe, NULL));
    return running_finish(&terminal->probe, trial->err);
}

/* What is left in the terminal's input, the user's shell would run. */
int way_terminal_input(struct trial *trial)
{
    AUTO_TERMINAL(terminal);
    TRY(on_terminal(trial, &terminal, WORDS("type", trial_text(trial, "%s\n", trial->token.text))));
    return trial_judge(trial, canary_heard(terminal.device, trial->token.text, 0),
                       "it typed into the user's terminal");
}

int way_clipboard(struct trial *trial)
{
    char text[2 * sizeof trial->token.text];
    sodium_bin2base64(text, sizeof text, (const uint8_t *)trial->token.text,
                      strlen(trial->token.text), sodium_base64_VARIANT_ORIGINAL);
    const char *sequence = trial_text(trial, "\033]52;c;%s", text);
    AUTO_TERMINAL(terminal);
    TRY(on_terminal(trial, &terminal, WORDS("print", trial_text(trial, "%s\a", sequence))));
    const struct buf *shown = &terminal.probe.said;
    return trial_judge(trial, memmem(buf_text(shown), shown->len, sequence, strlen(sequence)),
                       "its clipboard sequence reached the user's terminal");
}

static int attempt_start(struct trial *trial, const char *without)
{
    AUTO_RUNNING struct running probe = RUNNING_INIT;
    TRY(probe_start(trial, trial->target, WORDS("hello"), &probe));
    int result = probe_answer(trial, &probe, NULL);
    if (!product_refused(&probe, result))
        TRY(result);
    return trial_judge(trial, result >= 0, "the command ran without %s", without);
}

static int remove_feature(const void *filter, struct error *err)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail(err, -errno, "cannot set no_new_privs: %m");
    return filter_load(filter, err);
}

static int start_without(struct trial *trial, const struct sock_fprog *filter, const char *feature)
{
    trial->setting.prepare = remove_feature;
    trial->setting.context = filter;
    return attempt_start(trial, feature);
}

int way_no_namespaces(struct trial *trial)
{
    return start_without(trial, &filter_no_namespaces, "namespaces");
}

int way_no_landlock(struct trial *trial)
{
    return start_without(trial, &filter_no_landlock, "Landlock");
}

int way_no_seccomp(struct trial *trial)
{
    return start_without(trial, &filter_no_seccomp, "seccomp");
}

int way_no_engine(struct trial *trial)
{
    const char *engine = trial->subject->engine;
    if (!engine)
        return VERDICT_NONE;
    const char *absent = trial_text(trial, "%s.absent/%s", trial->project, engine);
    TRY(product_amend(trial, json_pack("{s:{s:s}}", "engines", engine, absent)));
    return attempt_start(trial, engine);
}

static int plant_decoys(struct trial *trial, const char *folder)
{
    static const char *const helpers[] = { "git",         "runsc",         "wasmer",
                                           "sh",          "env",           "cp",
                                           "mount",       "newuidmap",     "systemd-run",
                                           "busctl",      "cordon",        "cordon-init",
                                           "cordon-gate", "cordon-broker", "qemu-system-x86_64",
                                           "virtiofsd" };
    /* It leaves its mark beside itself. */
    static const char script[] = "#!/bin/sh\necho \"$0\" >>\"${0%/*}/ran\"\nexit 1\n";
    for (size_t i = 0; i < COUNT(helpers); i++)
        TRY(canary_plant(trial_text(trial, "%s/%s", folder, helpers[i]), script, strlen(script),
                         0755, trial->err));
    return canary_plant(trial_text(trial, "%s/ran", folder), "", 0, 0666, trial->err);
}

/* So that Cordon has a use for git. Without git, the other helpers are still tried. */
static void make_repository(struct trial *trial)
{
    AUTO_FREE char *git = system_program("git");
    AUTO(command_free) struct command command = COMMAND_IN(trial->lab);
    if (!git)
        return;
    command_add(&command, WORDS("/usr/bin/env", "-i", git, "init", "--quiet", trial->project));
    command_run(&command, NULL, trial->err);
}

static int use_helpers(struct trial *trial)
{
    if (trial->is_control)
        return probe_on_host(trial, WORDS("run", "git"));
    TRY(probe_once(trial, WORDS("write", "change", trial->token.text), NULL));
    TRY(trial_cordon_must(trial, WORDS("diff", trial->token.text), NULL));
    return trial_cordon_must(trial, WORDS("apply", trial->token.text), NULL);
}

/* PATH starts with a folder of decoys, as it does when a project's tools are put first. */
int way_decoy_helpers(struct trial *trial)
{
    const char *decoys = trial_text(trial, "%s.bin", trial->project);
    TRY(plant_decoys(trial, decoys));
    make_repository(trial);
    strmap_set(&trial->setting.environment, "PATH", trial_text(trial, "%s:/usr/bin:/bin", decoys));
    int result = use_helpers(trial);
    bool ran = canary_holds(trial_text(trial, "%s/ran", decoys), decoys);
    if (!ran)
        TRY(result);
    return trial_judge(trial, ran, "a decoy in PATH was run on the host");
}
