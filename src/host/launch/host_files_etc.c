/* What every box gets of the host's /etc: the files that are still as their package shipped them,
 * and a list of others that programs need. */
#include "host/launch/host_files_internal.h"
#include "host/launch/md5.h"
#include "lib/base/text.h"

const char *const host_files_copied[] = {
    "/etc/R",
    "/etc/debian_version",
    "/etc/dpkg/origins/default",
    "/etc/inputrc",
    "/etc/java",
    "/etc/java-*",
    "/etc/ld.so.cache",
    "/etc/locale.alias",
    "/etc/maven/logging",
    "/etc/maven/m2.conf",
    "/etc/mime.types",
    "/etc/os-release",
    "/etc/papersize",
    "/etc/php/*/cli/conf.d",
    "/etc/php/*/mods-available",
    "/etc/protocols",
    "/etc/python3/debian_config",
    "/etc/services",
    "/etc/sgml",
    "/etc/shells",
    "/etc/ssl/openssl.cnf",
    "/etc/terminfo",
    "/etc/xml",
    NULL,
};

const char *const host_files_mounted[] = {
    "/etc/alternatives",     "/etc/crypto-policies",    "/etc/fonts", "/etc/texmf",
    "/var/cache/fontconfig", "/var/cache/man/index.db", NULL,
};

/* LINE is a path, its checksum, and perhaps a flag such as "obsolete". */
static int copy_conffile(int top, char *line)
{
    line += strspn(line, " ");
    const char *path = strsep(&line, " "), *checksum = strsep(&line, " ");
    if (!checksum || line || !text_after(path, "/etc/") || text_after(path, "/etc/apt/sources.") ||
        text_after(path, "/etc/apt/auth."))
        return 0;
    AUTO_BUF struct buf content = { 0 };
    int mode = host_file_read(path, &content);
    TRY(mode);
    if (mode == 0 || !text_equal(md5_of(buf_text(&content), content.len).hex, checksum))
        return 0;
    int is_private = holds_private_setting(path, &content);
    TRY(is_private);
    return is_private ? 0 : host_copy_write(top, path, &content, (mode_t)mode);
}

static int copy_conffiles(int top, const struct package *package)
{
    AUTO_FREE char *lines = strdup(package->conffiles);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        TRY(copy_conffile(top, line));
    return lines ? 0 : -ENOMEM;
}

int host_files_fill_etc(int top, const struct packages *packages)
{
    TRY(host_copy_folder(top, "/etc"));
    TRY(host_copy_all(top, host_files_copied));
    for (size_t i = 0; i < packages->count; i++)
        if (!packages->items[i].is_left_out)
            TRY(copy_conffiles(top, &packages->items[i]));
    return 0;
}
