#include "cli/delegate.h"
#include "cli/verbs.h"

int verb_scan(char **argv)
{
    return cli_delegate("cordon-scan", argv);
}
