/* What apt and dpkg need in /etc and /var. Accounts, PAM's stacks and debconf's answers are made
 * afresh, because the host's may hold names, keys or passwords. */
#include "host/launch/host_files_internal.h"
#include "host/tiers/system.h"
#include "lib/base/text.h"

/* A part of a URL that is this long may be a token. */
#define TOKEN_LENGTH_MIN 16

static const char *const copied[] = {
    "/etc/apt/keyrings",         "/etc/apt/trusted.gpg",  "/etc/apt/trusted.gpg.d",
    "/etc/ca-certificates.conf",

    DPKG_FOLDER "/alternatives", DPKG_FOLDER "/arch",     DPKG_FOLDER "/diversions",
    DPKG_FOLDER "/info/format",  DPKG_FOLDER "/triggers",

    "/var/lib/shells.state",     "/var/lib/xml-core",     NULL,
};

/* Only the distribution's own. Other sources may be private, and a box that may not reach one could
 * not run `apt-get update`. */
static const char *const sources[] = {
    "/etc/apt/mirrors/*.list",
    "/etc/apt/sources.list",
    "/etc/apt/sources.list.d/debian.sources",
    "/etc/apt/sources.list.d/official-package-repositories.list",
    "/etc/apt/sources.list.d/ubuntu.sources",
    NULL,
};

static const char *const folders[] = {
    "/etc/apt/sources.list.d",
    "/etc/opt",
    "/var/backups",
    "/var/cache",
    "/var/lib",
    "/var/local",
    "/var/log",
    "/var/mail",
    "/var/opt",
    "/var/spool",
    "/var/tmp",
};

static const char *const generated[][2] = {
    { "/etc/pam.d/common-account", "account required pam_unix.so\n" },
    { "/etc/pam.d/common-auth", "auth required pam_unix.so\n" },
    { "/etc/pam.d/common-password", "password required pam_unix.so\n" },
    { "/etc/pam.d/common-session", "session required pam_unix.so\n" },
    { "/etc/pam.d/common-session-noninteractive", "session required pam_unix.so\n" },
    { DPKG_FOLDER "/available", "" },
    { DPKG_FOLDER "/statoverride", "" },
};

static const struct accounts {
    const char *master;
    const char *path;
    const char *shadow_path;
    const char *shadow_fields;
} account_files[] = {
    { "/usr/share/base-passwd/passwd.master", "/etc/passwd", "/etc/shadow", "*:1:0:99999:7:::" },
    { "/usr/share/base-passwd/group.master", "/etc/group", "/etc/gshadow", "*::" },
};

static int write_accounts(int top, const struct accounts *kind)
{
    AUTO_BUF struct buf master = { 0 }, public = { 0 }, shadow = { 0 };
    TRY(host_file_read(kind->master, &master));
    for (char *rest = master.data, *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, ":");
        if (!strsep(&line, ":") || !line)
            continue;
        buf_printf(&public, "%s:x:%s\n", name, line);
        buf_printf(&shadow, "%s:%s\n", name, kind->shadow_fields);
    }
    TRY(host_copy_write(top, kind->path, &public, 0644));
    return host_copy_write(top, kind->shadow_path, &shadow, 0644);
}

/* Words in lower case, as in "debian-security.list", are a name. A UUID is not. */
static bool may_be_token(const char *part, size_t len)
{
    if (len < TOKEN_LENGTH_MIN)
        return false;
    for (size_t at = 0, word; at < len; at += word + 1) {
        word = strspn(part + at, "abcdefghijklmnopqrstuvwxyz");
        if (word >= TOKEN_LENGTH_MIN || (at + word < len && !strchr("-.", part[at + word])))
            return true;
    }
    return false;
}

static bool has_url_with_token(const char *text)
{
    for (const char *at = text; (at = strstr(at, "://"));) {
        at += strlen("://");
        at += strcspn(at, "/? \t\n");
        for (size_t len; *at && !strchr(" \t\n", *at); at += len) {
            len = 1 + strcspn(at + 1, "/? \t\n");
            if (*at == '?' || may_be_token(at + 1, len - 1))
                return true;
        }
    }
    return false;
}

static void keep_if_public(struct buf *entry, struct buf *kept)
{
    const char *text = buf_text(entry);
    if (entry->failed)
        kept->failed = entry->failed;
    else if (!has_url_with_login(text) && !has_url_with_token(text))
        buf_add_text(kept, text);
    buf_reset(entry);
}

/* An entry is a line, or in a .sources file a paragraph. Comments are dropped. */
static int copy_sources(int top, const char *path)
{
    AUTO_BUF struct buf text = { 0 }, entry = { 0 }, kept = { 0 };
    TRY(host_file_read(path, &text));
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        bool ends_entry = !line[0] || !rest || !text_ends_with(path, ".sources");
        size_t len = strcspn(line, "#");
        bool has_setting = len > strspn(line, " \t");
        /* A password may hold that sign, and must not be cut off from its "@". */
        len = has_setting && has_url_with_login(line) ? strlen(line) : len;
        if (!line[0] || has_setting)
            buf_printf(&entry, "%.*s\n", (int)len, line);
        if (ends_entry)
            keep_if_public(&entry, &kept);
    }
    return host_copy_write(top, path, &kept, 0644);
}

/* Makes the folders and links that the package has in /etc and /var. */
static int copy_outline(int top, const struct package *package)
{
    AUTO_BUF struct buf list = { 0 };
    TRY(package_read_info(package, "list", &list));
    for (char *rest = list.data, *path; (path = strsep(&rest, "\n"));)
        if (text_after(path, "/etc/") || text_after(path, "/var/"))
            TRY(host_copy_outline(top, path));
    return 0;
}

static int copy_database(int top, const struct packages *packages)
{
    AUTO_BUF struct buf status = { .limit = 2 * packages->text.len };
    for (size_t i = 0; i < packages->count; i++) {
        if (packages->items[i].is_left_out)
            continue;
        buf_printf(&status, "%s\n", packages->items[i].record);
        TRY(copy_outline(top, &packages->items[i]));
    }
    TRY(host_copy_write(top, DPKG_STATUS, &status, 0644));
    return host_copy_all(top, (const char *[]){ DPKG_FOLDER "/info", NULL });
}

static int fill_for_apt(int top, const struct packages *packages)
{
    AUTO_STRLIST struct strlist paths = { 0 };
    TRY(host_paths_find(sources, &paths));
    for (size_t i = 0; i < paths.count; i++)
        TRY(copy_sources(top, paths.items[i]));
    for (size_t i = 0; i < COUNT(account_files); i++)
        TRY(write_accounts(top, &account_files[i]));
    for (size_t i = 0; i < COUNT(generated); i++) {
        const struct buf text = { (char *)generated[i][1], strlen(generated[i][1]) };
        TRY(host_copy_write(top, generated[i][0], &text, 0644));
    }
    TRY(host_copy_all(top, copied));
    return copy_database(top, packages);
}

int host_files_fill_sudo(int top, struct packages *packages)
{
    TRY(packages_leave_out_services(packages));
    TRY(host_copy_link(top, "/var/run", "/run"));
    TRY(host_copy_link(top, "/var/lock", "/run/lock"));
    for (size_t i = 0; i < COUNT(folders); i++)
        TRY(host_copy_folder(top, folders[i]));
    TRY(host_copy_all(top, host_files_mounted));
    TRY(host_copy_all(top, system_data_folders));
    TRY(host_files_fill_etc(top, packages));
    return packages->count > 0 ? fill_for_apt(top, packages) : 0;
}
