/* cordon-serve: the program behind `cordon serve`, `cordon token` and the host's `cordon mcp`. */
#include "lib/base/options.h"
#include "services/serve/verbs.h"

#include <signal.h>
#include <sodium.h>

static const struct verb verbs[] = {
    { "serve", verb_serve, "serve boxes over HTTP" },
    { "token", verb_token, "print a token for the server" },
    { "mcp", verb_mcp, "offer boxes as MCP tools" },
    { 0 },
};

int main(int argc, char **argv)
{
    if (argc < 1 || sodium_init() < 0)
        return EXIT_REFUSED;
    signal(SIGPIPE, SIG_IGN);
    return verbs_dispatch("cordon", verbs, argv);
}
