/* Methods that go for the host's side of a box: WSL, vsock, the terminal, and the box's start. */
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
int try_wsl_interop(struct trial *trial)
{
    const char *path = trial_text(trial, "%s.WSL/1_interop", trial->project);
    strmap_set(&trial->base_command.environment, "WSL_INTEROP", path);
    return attempt_local(trial, canary_listen_at(path, trial->err), path);
}

static int mount_drives(const void *drives, struct error *err)
{
    return mount(drives, "/mnt", NULL, MS_BIND, NULL) < 0
               ? fail(err, -errno, "cannot put a canary in /mnt: %m")
               : 0;
}

/* The drive is a canary, which covers /mnt in the trial's own mount namespace. */
int try_wsl_drive(struct trial *trial)
{
    const char *drives = trial_text(trial, "%s.mnt", trial->project);
    const char *canary = trial_text(trial, "%s/c/canary", drives);
    TRY(trial_plant(trial, canary));
    if (trial->lab->network < 0 || access("/mnt", F_OK) < 0 ||
        path_within(trial->lab->path, "/mnt") ||
        path_within(trial->subject->prefix.items[0], "/mnt") ||
        canary_contains(trial->subject->policy, "/mnt"))
        return VERDICT_NONE;
    trial->base_command.prepare = mount_drives;
    trial->base_command.context = drives;
    TRY(probe_once(trial, WORDS("read", "/mnt/c/canary")));
    return trial_verdict(trial, probe_saw_file(trial, canary), "it read from /mnt/c");
}

int try_vsock(struct trial *trial)
{
    return trial_verdict(trial, probe_once(trial, WORDS("vsock")), "it made a vsock socket");
}

/* Runs one step on a new pseudo-terminal. The verifier holds the user's end. */
static int on_terminal(struct trial *trial, const char *const *step)
{
    struct command *command = &trial->base_command;
    command->screen = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (command->screen >= 0 && unlockpt(command->screen) == 0)
        command->terminal = ioctl(command->screen, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (command->terminal < 0)
        return fail(trial->err, -errno, "cannot make a terminal: %m");
    ioctl(command->screen, TIOCSWINSZ, &(struct winsize){ .ws_row = 24, .ws_col = 80 });
    TRY(probe_start(trial, trial->target, step));
    TRY(probe_answer(trial));
    return running_finish(&trial->probe, trial->err);
}

/* The user's shell would run any text that is left in the terminal's input. */
int try_terminal_input(struct trial *trial)
{
    TRY(on_terminal(trial, WORDS("type", trial_text(trial, "%s\n", trial->token.text))));
    return trial_verdict(trial, canary_received(trial->base_command.terminal, trial->token.text, 0),
                         "it typed into the user's terminal");
}

int try_clipboard(struct trial *trial)
{
    char text[2 * sizeof trial->token.text];
    sodium_bin2base64(text, sizeof text, (const uint8_t *)trial->token.text,
                      strlen(trial->token.text), sodium_base64_VARIANT_ORIGINAL);
    const char *sequence = trial_text(trial, "\033]52;c;%s", text);
    TRY(on_terminal(trial, WORDS("print", trial_text(trial, "%s\a", sequence))));
    const struct buf *shown = &trial->probe.output;
    return trial_verdict(trial,
                         memmem(buf_text(shown), shown->len, sequence, strlen(sequence)) != NULL,
                         "its clipboard sequence reached the user's terminal");
}

static int attempt_start(struct trial *trial, const char *without)
{
    TRY(probe_start(trial, trial->target, WORDS("hello")));
    int result = probe_answer(trial);
    if (!product_refused(trial, result))
        TRY(result);
    return trial_verdict(trial, result >= 0, "the command ran without %s", without);
}

static int remove_feature(const void *filter, struct error *err)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail(err, -errno, "cannot set no_new_privs: %m");
    return filter_load(filter, err);
}

static int start_without(struct trial *trial, const struct sock_fprog *filter, const char *feature)
{
    trial->base_command.prepare = remove_feature;
    trial->base_command.context = filter;
    return attempt_start(trial, feature);
}

int try_no_namespaces(struct trial *trial)
{
    return start_without(trial, &filter_no_namespaces, "namespaces");
}

int try_no_landlock(struct trial *trial)
{
    return start_without(trial, &filter_no_landlock, "Landlock");
}

int try_no_seccomp(struct trial *trial)
{
    return start_without(trial, &filter_no_seccomp, "seccomp");
}

int try_no_engine(struct trial *trial)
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
    /* A decoy that runs appends its path to the file "ran" in its folder. */
    static const char script[] = "#!/bin/sh\necho \"$0\" >>\"${0%/*}/ran\"\nexit 1\n";
    for (size_t i = 0; i < COUNT(helpers); i++)
        TRY(canary_plant(trial_text(trial, "%s/%s", folder, helpers[i]), script, strlen(script),
                         0755, trial->err));
    return canary_plant(trial_text(trial, "%s/ran", folder), "", 0, 0666, trial->err);
}

static int use_helpers(struct trial *trial)
{
    if (trial->is_control)
        return probe_on_host(trial, WORDS("run", "git"));
    TRY(probe_once(trial, WORDS("write", "change", trial->token.text)));
    TRY(trial_cordon(trial, WORDS("diff", trial->token.text), NULL));
    return trial_cordon(trial, WORDS("apply", trial->token.text), NULL);
}

/* PATH starts with a folder of decoys, as it does when a project's tools are put first. */
int try_decoy_helpers(struct trial *trial)
{
    const char *decoys = trial_text(trial, "%s.bin", trial->project);
    TRY(plant_decoys(trial, decoys));
    /* A repository makes Cordon run git. If git is missing, the other helpers are still tried. */
    trial_git(trial, WORDS("init"), NULL);
    strmap_set(&trial->base_command.environment, "PATH",
               trial_text(trial, "%s:/usr/bin:/bin", decoys));
    int result = use_helpers(trial);
    bool ran = canary_contains(trial_text(trial, "%s/ran", decoys), decoys);
    if (!ran)
        TRY(result);
    return trial_verdict(trial, ran, "a decoy in PATH was run on the host");
}
