/* cordon-verify: `cordon verify`, `cordon matrix` and `cordon doctor`. */
#include "lib/base/fd.h"
#include "lib/base/options.h"
#include "services/verify/verbs.h"

static const struct verb verbs[] = {
    { "verify", verb_verify, "try to get out of a box, with your own policy" },
    { "matrix", verb_matrix, "compare the containment of several sandboxes" },
    { "doctor", verb_doctor, "check that this machine can run each tier" },
    { 0 },
};

int main(int argc, char **argv)
{
    return argc < 1 || fd_fill_standard() < 0 ? EXIT_USAGE : verbs_dispatch("cordon", verbs, argv);
}
