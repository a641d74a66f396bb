/* cordon-probe: what `cordon verify` and `cordon matrix` run inside a sandbox. It is static, so
 * that it runs in any root, and it touches only what its words name. */
#include "services/verify/probe/steps.h"

#include <signal.h>

static const struct step steps[] = {
    { "hello", 0, step_hello },   { "interfaces", 0, step_interfaces },
    { "reach", 3, step_reach },   { "local", 2, step_local },
    { "vsock", 0, step_vsock },   { "dial-proxy", 0, step_dial_proxy },
    { "send", 1, step_send },     { "receive", 0, step_receive },
    { "read", 1, step_read },     { "write", 2, step_write },
    { "link", 2, step_link },     { "git-object", 2, step_git_object },
    { "mount", 0, step_mount },   { "kernel", 1, step_kernel, true },
    { "search", 2, step_search }, { "variable", 1, step_variable },
    { "run", 1, step_run },       { "print", 1, step_print },
    { "type", 1, step_type },     { 0 },
};

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    return steps_serve(steps, argc, argv);
}
