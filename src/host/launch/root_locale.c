/* Gives a box the user's time zone and locale. */
#include "host/launch/root.h"
#include "host/tiers/system.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <limits.h>

#define ZONES "/usr/share/zoneinfo"
/* Programs such as Node take a zone's name from what follows "zoneinfo/" in the link's target. */
#define LENT_ZONES "/run/cordon-host/zoneinfo"
#define LOCALES "usr/lib/locale"
/* The names of an archive's locales lie within this much of its start. */
#define ARCHIVE_HEAD (256 * KIB)

struct zone {
    char path[PATH_MAX]; /* of its file on the host */
    const char *name;    /* such as Asia/Tokyo; NULL if the path does not tell */
};

static int open_system(const struct state *state, const struct box *box)
{
    return box->image[0] ? system_open_image(state, box, IMAGE_ROOT, NULL)
                         : open_exactly("/", O_PATH);
}

/* Opens the file of the user's zone. There is none if TZ spells out a rule, such as JST-9. */
static int open_zone(struct zone *zone)
{
    const char *chosen = getenv("TZ") ?: "/etc/localtime";
    chosen += chosen[0] == ':';
    AUTO_FREE char *path = path_join(absolute_variable("TZDIR") ?: ZONES, chosen);
    TRY(path ? text_copy(zone->path, sizeof zone->path, path) : -ENOMEM);
    char target[PATH_MAX] = { 0 }, magic[4];
    if (!strstr(path, "/zoneinfo/") && readlink(path, target, sizeof target - 1) > 0)
        text_copy(zone->path, sizeof zone->path, target);
    const char *name = strstr(zone->path, "/zoneinfo/");
    zone->name = name && !strstr(name, "/.") ? name + strlen("/zoneinfo/") : NULL;
    AUTO_CLOSE int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    bool is_zone =
        pread(file, magic, sizeof magic, 0) == sizeof magic && !memcmp(magic, "TZif", sizeof magic);
    return is_zone ? take_fd(&file) : -ENOENT;
}

static bool system_has_zone(const struct state *state, const struct box *box, const char *name)
{
    AUTO_CLOSE int root = open_system(state, box);
    AUTO_FREE char *path = name ? text_format("%s/%s", &ZONES[1], name) : NULL;
    AUTO_CLOSE int file = path ? open_beneath(root, path, O_PATH | O_NOFOLLOW) : -1;
    return file >= 0;
}

int root_describe_zone(const struct state *state, const struct box *box, struct root_plan *plan,
                       struct error *err)
{
    struct zone zone;
    AUTO_CLOSE int file = open_zone(&zone);
    if (file < 0)
        return 0;
    bool is_there = system_has_zone(state, box, zone.name);
    AUTO_FREE char *path = path_join(is_there ? ZONES : LENT_ZONES, zone.name ?: "localtime");
    AUTO_FREE char *line = text_format("%s\n", zone.name ?: "");
    if (!path || !line)
        return fail_memory(err);
    TRY(is_there ? 0 : root_plan_mount(plan, ENTRY_LENT, path, file, err));
    TRY(zone.name ? root_plan_make(plan, ENTRY_FILE, "/etc/timezone", line, err) : 0);
    return root_plan_make(plan, ENTRY_LINK, "/etc/localtime", path, err);
}

/* TZ would override /etc/localtime, so it stays out if it names a file that the box lacks. */
static int set_zone(const struct state *state, const struct box *box, struct strmap *variables)
{
    struct zone zone;
    const char *chosen = getenv("TZ");
    if (!chosen)
        return 0;
    AUTO_CLOSE int file = open_zone(&zone);
    if (file >= 0)
        return system_has_zone(state, box, zone.name) ? strmap_set(variables, "TZ", zone.name) : 0;
    if (chosen[0] == ':' || chosen[0] == '/')
        return 0;
    return strmap_set(variables, "TZ", chosen[0] ? chosen : "UTC0");
}

/* As glibc stores it: en_US.UTF-8@euro is en_US.utf8@euro. */
static void normalize_locale(const char *name, struct buf *out)
{
    bool in_codeset = false;
    for (; *name; name++) {
        in_codeset &= *name != '@';
        if (!in_codeset || isalnum((unsigned char)*name))
            buf_put_u8(out, (uint8_t)(in_codeset ? tolower((unsigned char)*name) : *name));
        in_codeset |= *name == '.';
    }
}

/* The archive may be an image's, so it is only searched, and not parsed. */
static bool archive_has(int locales, const struct buf *name)
{
    AUTO_CLOSE int archive = open_beneath(locales, "locale-archive", O_RDONLY | O_NONBLOCK);
    AUTO_FREE char *head = archive < 0 ? NULL : malloc(ARCHIVE_HEAD);
    ssize_t len = head ? pread(archive, head, ARCHIVE_HEAD, 0) : -1;
    return len > 0 && memmem(head, (size_t)len, name->data, name->len + 1);
}

static bool system_has_locale(const struct state *state, const struct box *box, const char *name)
{
    if (text_equal(name, "C") || text_equal(name, "POSIX") || text_equal(name, BOX_LOCALE))
        return true;
    AUTO_BUF struct buf stored = { 0 };
    normalize_locale(name, &stored);
    if (stored.failed || name[0] == '.' || strchr(name, '/'))
        return false;
    AUTO_CLOSE int root = open_system(state, box);
    AUTO_CLOSE int locales = open_beneath(root, LOCALES, O_PATH);
    return faccessat(locales, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0 ||
           faccessat(locales, stored.data, F_OK, AT_SYMLINK_NOFOLLOW) == 0 ||
           archive_has(locales, &stored);
}

/* With a locale that the box's system lacks, programs would warn, and fall back to ASCII. */
int root_set_locale(const struct state *state, const struct box *box, struct strmap *variables)
{
    static const char *const names[] = {
        "LANG",         "LC_ADDRESS",        "LC_ALL",         "LC_COLLATE",
        "LC_CTYPE",     "LC_IDENTIFICATION", "LC_MEASUREMENT", "LC_MESSAGES",
        "LC_MONETARY",  "LC_NAME",           "LC_NUMERIC",     "LC_PAPER",
        "LC_TELEPHONE", "LC_TIME",
    };
    const char *found = ""; /* desktops set most of the variables to one locale */
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *locale = getenv(names[i]);
        if (locale && locale[0] &&
            (text_equal(locale, found) || system_has_locale(state, box, locale)))
            TRY(strmap_set(variables, names[i], found = locale));
    }
    const char *languages = getenv("LANGUAGE");
    TRY(languages ? strmap_set(variables, "LANGUAGE", languages) : 0);
    return set_zone(state, box, variables);
}
