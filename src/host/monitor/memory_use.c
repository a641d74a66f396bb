#include "host/monitor/memory_use.h"

#include "lib/base/file.h"

#include <string.h>

uint64_t proc_field(const struct buf *text, const char *name)
{
    const char *line = strstr(buf_text(text), name);
    return line ? strtoull(line + strlen(name), NULL, 10) * KIB : 0;
}

struct host_memory memory_of_host(void)
{
    AUTO_BUF struct buf text = { 0 };
    if (file_read(AT_FDCWD, "/proc/meminfo", &text) < 0)
        return (struct host_memory){ 0 };
    return (struct host_memory){ proc_field(&text, "MemTotal:"),
                                 proc_field(&text, "MemAvailable:") };
}
