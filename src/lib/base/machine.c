/* What this machine and its terminal offer. The monitor does not link this. */
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <unistd.h>

uint64_t physical_memory(void)
{
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

bool wants_colour(int fd)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(fd) && !(refusal && refusal[0]) && !(terminal && text_equal(terminal, "dumb"));
}
