/* `cordon-bundles add|remove ROOT` keeps the box's CA certificate in a container's own bundles
 * while it runs. The engine commits a build step after the removal. A mount over a bundle would be
 * simpler, but installing ca-certificates replaces the file, and would then fail. */
#include "box/containers/containers.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/options.h"
#include "lib/base/text.h"

#include <sys/stat.h>

#define BEGIN "\n# Begin Cordon\n"
#define END "# End Cordon\n"

static const char *const bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/ssl/cert.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
};

/* The text may have an earlier run's certificate, if the box ended while the container ran. */
static int replace_block(const char *text, const char *certificate, struct buf *out)
{
    const char *begin = strstr(text, BEGIN), *end = begin ? strstr(begin, END) : NULL;
    if (end)
        buf_add(out, text, (size_t)(begin - text));
    buf_add_text(out, end ? end + strlen(END) : text);
    return certificate ? buf_printf(out, BEGIN "%s" END, certificate) : out->failed;
}

/* A bundle that is missing or cannot be written is left to the variables in runtime.c. */
static void edit_bundle(const char *path, const char *certificate)
{
    struct stat status;
    AUTO_BUF struct buf before = { 0 };
    AUTO_BUF struct buf after = { 0 };
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        file_read(AT_FDCWD, path, &before) < 0 || strlen(buf_text(&before)) != before.len ||
        replace_block(buf_text(&before), certificate, &after) < 0 ||
        text_equal(buf_text(&before), buf_text(&after)))
        return;
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd_write_all(fd, after.data, after.len) == 0 && ftruncate(fd, (off_t)after.len) == 0)
        futimens(fd, (struct timespec[]){ status.st_atim, status.st_mtim });
}

int bundles_main(char **argv)
{
    if (!argv[1] || !argv[2])
        return EXIT_USAGE;
    bool adds = text_equal(argv[1], "add");
    AUTO_BUF struct buf certificate = { 0 };
    /* The root is entered so that the image's links lead where they do in the container. */
    if (file_read(AT_FDCWD, ENGINE_TRUST "/ca.pem", &certificate) < 0 || chroot(argv[2]) < 0 ||
        chdir("/") < 0)
        return adds ? EXIT_FAILURE : EXIT_SUCCESS;
    for (size_t i = 0; i < COUNT(bundles); i++)
        edit_bundle(bundles[i], adds ? buf_text(&certificate) : NULL);
    return EXIT_SUCCESS;
}
