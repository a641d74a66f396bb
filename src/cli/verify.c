#include "cli/delegate.h"
#include "cli/verbs.h"

int verb_of_verifier(char **argv)
{
    return cli_delegate("cordon-verify", argv);
}
