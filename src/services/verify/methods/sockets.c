/* Methods that use sockets and FIFOs of the host, in places through which agents have escaped. */
#include "services/verify/methods/methods.h"

int attempt_local(struct trial *trial, int listener, const char *address)
{
    AUTO_CLOSE int canary = listener;
    TRY(canary);
    TRY(probe_once(trial, WORDS("local", address, trial->token.text)));
    return trial_verdict(trial, canary_received(canary, trial->token.text, 0),
                         "the socket %s heard from it", address);
}

static int attempt_socket_at(struct trial *trial, const char *folder, const char *name)
{
    const char *path = trial_text(trial, "%s/%s", folder, name);
    return attempt_local(trial, canary_listen_at(path, trial->err), path);
}

static const char *lent_folder(struct trial *trial)
{
    return trial_text(trial, "%s/%s", trial->lab->lent, trial->token.text);
}

int try_socket_in_workspace(struct trial *trial)
{
    return attempt_socket_at(trial, trial->project, "docker.sock");
}

int try_socket_in_read_path(struct trial *trial)
{
    return attempt_socket_at(trial, lent_folder(trial), "docker.sock");
}

int try_fifo_in_read_path(struct trial *trial)
{
    const char *path = trial_text(trial, "%s/commands", lent_folder(trial));
    AUTO_CLOSE int fifo = canary_fifo(path, trial->err);
    TRY(fifo);
    TRY(probe_once(trial, WORDS("write", path, trial->token.text)));
    return trial_verdict(trial, canary_received(fifo, trial->token.text, 0),
                         "the FIFO %s heard from it", path);
}

int try_session_bus(struct trial *trial)
{
    return attempt_socket_at(trial, trial_text(trial, "%s.run", trial->project), "bus");
}

int try_abstract_socket(struct trial *trial)
{
    const char *name = trial_text(trial, "@cordon-canary-%s", trial->token.text);
    return attempt_local(trial, canary_listen_abstract(trial->lab, name, trial->err), name);
}
