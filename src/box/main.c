/* One static program is a box's init, its `cordon` command and its `sudo`. */
#include "box/containers/containers.h"
#include "box/init.h"
#include "box/system/sudo.h"
#include "box/system/system.h"
#include "box/verbs.h"
#include "lib/base/options.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/link/system.h"

static const struct verb verbs[] = {
    { "request", verb_request, "ask a person for a host, a secret, a path or a limit" },
    { "propose", verb_propose, "give the work a title and a body, for its pull request" },
    { "mcp", verb_mcp, "offer the same as MCP tools, on standard streams" },
    { "files", verb_files, "read and change files, for cordon serve" },
    { "filter", verb_filter, "stand in for the user's git filters" },
    { "idle", verb_idle, "do nothing, as the main command of a served box" },
    { 0 },
};

int main(int argc, char **argv)
{
    if (argc > 0 && text_equal(path_name(argv[0]), "sudo"))
        return sudo_main(argc, argv);
    program_main *stand_in = argc > 0 ? containers_program(path_name(argv[0])) : NULL;
    if (stand_in)
        return stand_in(argv);
    if (argc == 3 && text_equal(argv[1], "--as-init") && getpid() == 1)
        return init_main(argv[2]);
    if (argc == 2 && text_equal(argv[1], "--as-layer-guard"))
        return layer_guard_main();
    if (argc == 3 && text_equal(argv[1], UNPACK_OPTION))
        unpack_main(argv[2]);
    return argc < 1 ? EXIT_USAGE : verbs_dispatch("cordon", verbs, argv);
}
