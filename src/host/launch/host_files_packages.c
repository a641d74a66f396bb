/* Reads dpkg's list of the host's packages.
 *
 * A box gets a service's programs with /usr, but neither its user nor its data. So a box with sudo
 * is told that the service is not installed, and `apt-get install` then sets it up. */
#include "host/launch/host_files_internal.h"
#include "lib/base/text.h"

#include <limits.h>
#include <stdio.h>

void packages_free(struct packages *packages)
{
    for (size_t i = 0; i < packages->count; i++) {
        struct package *package = &packages->items[i];
        free(package->name);
        free(package->architecture);
        free(package->conffiles);
        free(package->provides);
        free(package->depends);
    }
    free(packages->items);
    buf_free(&packages->text);
}

/* The value of the field whose line starts with LABEL, as a new string. A line that starts with a
 * space goes on with the field. */
static char *read_field(const char *record, const char *label)
{
    const char *at = strstr(record, label);
    while (at && at > record && at[-1] != '\n')
        at = strstr(at + 1, label);
    if (!at)
        return strdup("");
    at += strlen(label);
    at += strspn(at, " ");
    const char *end = strchrnul(at, '\n');
    while (end[0] && end[1] == ' ')
        end = strchrnul(end + 1, '\n');
    return strndup(at, (size_t)(end - at));
}

static bool is_base(const char *record)
{
    static const char *const signs[] = {
        "\nEssential: yes\n",      "\nProtected: yes\n", "\nPriority: required\n",
        "\nPriority: important\n", "\nSection: libs\n",
    };
    for (size_t i = 0; i < COUNT(signs); i++)
        if (strstr(record, signs[i]))
            return true;
    return false;
}

static int add_package(struct packages *packages, const char *record)
{
    AUTO_FREE char *early = read_field(record, "Pre-Depends:");
    AUTO_FREE char *late = read_field(record, "Depends:");
    struct package *package = early && late ? ARRAY_APPEND(packages->items, packages->count) : NULL;
    if (!package)
        return -ENOMEM;
    *package = (struct package){
        .record = record,
        .name = read_field(record, "Package:"),
        .architecture = read_field(record, "Architecture:"),
        .conffiles = read_field(record, "Conffiles:"),
        .provides = read_field(record, "Provides:"),
        .depends = text_format("%s,%s", early, late),
    };
    bool is_whole = package->name && package->architecture && package->conffiles &&
                    package->provides && package->depends;
    return is_whole ? 0 : -ENOMEM;
}

static bool is_installed(const char *record)
{
    return !strstr(record, " ok config-files\n") && !strstr(record, " ok not-installed\n");
}

int packages_read(struct packages *packages)
{
    TRY(host_file_read(DPKG_STATUS, &packages->text));
    for (char *record = packages->text.data, *next; record; record = next) {
        next = strstr(record, "\n\n");
        if (next) {
            next[1] = '\0';
            next += 2;
        }
        if (text_after(record, "Package:") && is_installed(record))
            TRY(add_package(packages, record));
    }
    return 0;
}

int package_read_info(const struct package *package, const char *kind, struct buf *content)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, DPKG_FOLDER "/info/%s.%s", package->name, kind);
    int mode = host_file_read(path, content);
    snprintf(path, sizeof path, DPKG_FOLDER "/info/%s:%s.%s", package->name, package->architecture,
             kind);
    return mode != 0 ? mode : host_file_read(path, content);
}

/* The length of the package name at *AT, which is first moved past any spaces. */
static size_t name_length(const char **at)
{
    *at += strspn(*at, " \n");
    return strcspn(*at, " :(,|\n");
}

static bool list_has_name(const char *list, const char *name, size_t len)
{
    for (const char *at = list; *at; at += *at == ',') {
        if (name_length(&at) == len && strncmp(at, name, len) == 0)
            return true;
        at += strcspn(at, ",");
    }
    return false;
}

/* The first package that is left in and meets the dependency at AT, such as "a (>= 1) | b".
 * The host's packages fit together, so versions are not compared. */
static struct package *find_provider(const struct packages *packages, const char *at)
{
    do {
        size_t len = name_length(&at);
        for (size_t i = 0; i < packages->count; i++) {
            struct package *other = &packages->items[i];
            if (!other->is_left_out && ((strncmp(other->name, at, len) == 0 && !other->name[len]) ||
                                        list_has_name(other->provides, at, len)))
                return other;
        }
        at += strcspn(at, ",|");
    } while (*at++ == '|');
    return NULL;
}

/* The dependency that follows the one at AT, or with NULL the first. Gives NULL at the end. */
static const char *next_dependency(const struct package *package, const char *at)
{
    at = at ? at + strcspn(at, ",") : package->depends;
    at += strspn(at, ", ");
    return *at ? at : NULL;
}

static void mark_needed(const struct packages *packages, struct package *package)
{
    if (!package || package->is_needed)
        return;
    package->is_needed = true;
    for (const char *at = NULL; (at = next_dependency(package, at));)
        mark_needed(packages, find_provider(packages, at));
}

static bool lacks_dependency(const struct packages *packages, const struct package *package)
{
    for (const char *at = NULL; (at = next_dependency(package, at));)
        if (!find_provider(packages, at))
            return true;
    return false;
}

/* A service has a start-up script, or its installation makes a user or a group. */
static int is_service(const struct package *package)
{
    static const char *const commands[] = { "adduser", "useradd", "addgroup", "groupadd",
                                            "sysusers" };
    AUTO_BUF struct buf scripts = { 0 };
    TRY(package_read_info(package, "preinst", &scripts));
    TRY(package_read_info(package, "postinst", &scripts));
    for (size_t i = 0; i < COUNT(commands); i++)
        if (strstr(buf_text(&scripts), commands[i]))
            return true;
    return strstr(package->conffiles, " /etc/init.d/") != NULL;
}

static bool leave_out_dependents(const struct packages *packages)
{
    bool found = false;
    for (size_t i = 0; i < packages->count; i++) {
        struct package *package = &packages->items[i];
        if (!package->is_needed && !package->is_left_out && lacks_dependency(packages, package))
            found = package->is_left_out = true;
    }
    return found;
}

/* What the base system or a library needs stays, such as dbus: most packages would go with it. */
int packages_leave_out_services(struct packages *packages)
{
    for (size_t i = 0; i < packages->count; i++)
        if (is_base(packages->items[i].record))
            mark_needed(packages, &packages->items[i]);
    for (size_t i = 0; i < packages->count; i++) {
        int result = packages->items[i].is_needed ? 0 : is_service(&packages->items[i]);
        TRY(result);
        packages->items[i].is_left_out = result;
    }
    while (leave_out_dependents(packages))
        continue;
    return 0;
}
