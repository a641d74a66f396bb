#include "host/launch/start_folder.h"

#include "lib/base/path.h"

char *start_folder(const struct box *box)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    return here && path_within(here, box->workspace) ? take_ptr(&here) : NULL;
}
