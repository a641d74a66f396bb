#include "confined/login/route.h"

#include "lib/base/fd.h"
#include "lib/base/file.h"

#include <curl/curl.h>
#include <netdb.h>

void route_free(struct route *route)
{
    buf_free(&route->message);
    buf_free(&route->roots);
}

static int read_roots(const struct strlist *files, struct buf *roots, struct error *err)
{
    const char *system = curl_version_info(CURLVERSION_NOW)->cainfo;
    int result = system ? file_read(AT_FDCWD, system, roots) : 0;
    if (result < 0 && result != -ENOENT)
        return fail(err, result, "cannot read %s: %m", system);
    for (size_t i = 0; i < files->count; i++) {
        buf_add_text(roots, "\n");
        result = file_read(AT_FDCWD, files->items[i], roots);
        if (result < 0)
            return fail(err, result, "cannot read %s: %m", files->items[i]);
    }
    return 0;
}

int route_read(int fd, struct route *route, struct error *err)
{
    AUTO_STRLIST struct strlist files = { 0 };
    int result = fd_read_all(fd, &route->message);
    struct reader reader = reader_of(route->message.data, route->message.len);
    route->dial_host = reader_string(&reader, NI_MAXHOST);
    route->dial_port = reader_u16(&reader);
    route->proxy = reader_string(&reader, SIZE_MAX);
    route->named_port = reader_u16(&reader);
    if (result < 0 || reader_strlist(&reader, &files) < 0 || reader_finish(&reader) < 0)
        return fail(err, -EBADMSG, "cannot read the route; only `cordon` runs this program");
    return read_roots(&files, &route->roots, err);
}
