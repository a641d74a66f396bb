#include "cli/delegate.h"
#include "cli/verbs.h"

int verb_of_server(char **argv)
{
    return cli_delegate("cordon-serve", argv);
}
