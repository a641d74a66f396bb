#include "cli/delegate.h"
#include "cli/verbs.h"

int verb_fleet(char **argv)
{
    return cli_delegate("cordon-fleet", argv);
}
