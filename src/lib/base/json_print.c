/* A verb's result. The monitor prints none, and does not link this. */
#include "lib/base/json.h"

#include <stdio.h>
#include <string.h>

int json_print(const json_t *value, struct error *err)
{
    AUTO_BUF struct buf line = { .limit = JSON_FILE_LIMIT };
    if (json_append_to(&line, value) < 0)
        return fail_memory(err);
    if (puts(buf_text(&line)) < 0 || fflush(stdout) != 0)
        return fail(err, -errno, "cannot write to standard output: %m");
    return 0;
}
