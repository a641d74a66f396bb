#include "lib/changeset/change.h"

#include "lib/base/text.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

static int64_t nanoseconds(struct timespec time)
{
    /* Unsigned, since a box chooses its files' times, and may choose them to overflow. */
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

struct version version_of(const struct stat *status)
{
    return (struct version){
        .mode = status->st_mode & (S_IFMT | ACCESSPERMS),
        .size = S_ISDIR(status->st_mode) ? 0 : (uint64_t)status->st_size,
        .inode = status->st_ino,
        .mtime = nanoseconds(status->st_mtim),
        .ctime = nanoseconds(status->st_ctim),
    };
}

uint32_t version_git_mode(const struct version *version)
{
    if (S_ISREG(version->mode))
        return S_IFREG | (version->mode & S_IXUSR ? 0755 : 0644);
    return version->mode & S_IFMT;
}

bool version_has_content(const struct version *version)
{
    return S_ISREG(version->mode) || S_ISLNK(version->mode);
}

bool change_is_gitlink(const struct change *change)
{
    return change->before.mode == MODE_GITLINK || change->after.mode == MODE_GITLINK;
}

bool change_keeps_content(const struct change *change)
{
    const struct change *from = change->before.mode ? change : change->partner;
    const struct change *to = change->after.mode ? change : change->partner;
    return from && to && version_same_content(&from->before, &to->after);
}

bool version_same_content(const struct version *one, const struct version *other)
{
    return one->size == other->size && memcmp(one->hash, other->hash, HASH_BYTES) == 0;
}

bool version_equal(const struct version *one, const struct version *other)
{
    return version_git_mode(one) == version_git_mode(other) &&
           (!(version_has_content(one) || one->mode == MODE_GITLINK) ||
            version_same_content(one, other));
}

bool version_identical(const struct version *one, const struct version *other)
{
    return version_equal(one, other) && (one->mode == other->mode || !S_ISREG(one->mode));
}

bool version_same_stamp(const struct version *one, const struct version *other)
{
    return version_git_mode(one) == version_git_mode(other) && one->size == other->size &&
           one->inode == other->inode && one->mtime == other->mtime && one->ctime == other->ctime;
}

int error_at(struct error *err, int code, const char *path, const char *what)
{
    AUTO_BUF struct buf shown = { 0 };
    text_escape(&shown, path, strlen(path), ESCAPE_LINE);
    if (strpbrk(what, ";,"))
        return fail(err, code, "%.600s %s", buf_text(&shown), what);
    return fail(err, code, "%.600s %s: %m", buf_text(&shown), what);
}

int blocker_add(struct strlist *blockers, const char *path, const char *why, struct error *err)
{
    AUTO_BUF struct buf shown = { 0 };
    if (text_escape(&shown, path, strlen(path), ESCAPE_LINE) < 0 ||
        strlist_addf(blockers, "%s: %s", buf_text(&shown), why) < 0)
        return fail_memory(err);
    return 0;
}

const char *omission_text(enum omission omission)
{
    static const char *const texts[OMISSION_KINDS] = {
        [OMITTED_LARGE] = "it is larger than the limit of 512M for one file",
        [OMITTED_SPARSE] = "it is sparse, past the limit of 128M of holes in one diff",
        [OMITTED_TOTAL] = "it is past the limit of 2G for one diff",
        [OMITTED_DEEP] = "it goes past the limit of 200 nested folders or 3072 bytes of path",
        [OMITTED_DISK] = "the disk has no room for it; `cordon prune --trash` makes some",
        [OMITTED_LINES] = "it is more than git can compare; the limit is 8 million lines",
        [OMITTED_UNHELD] = "a checkpoint could not hold it, for its size or for lack of room",
    };
    return texts[omission];
}

void changes_free(struct changes *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].path);
    free(list->items);
    *list = (struct changes){ 0 };
}

struct change *changes_add_copy(struct changes *list, const struct change *original)
{
    /* Copied first, because ORIGINAL may lie in the list, which is about to move. */
    struct change made = *original;
    made.path = strdup(original->path);
    struct change *change = made.path ? ARRAY_APPEND(list->items, list->count) : NULL;
    if (change)
        *change = made;
    else
        free(made.path);
    return change;
}

struct change *changes_add(struct changes *list, const char *path, const struct version *before,
                           const struct version *after)
{
    static const struct version nothing;
    const struct change made = { (char *)path, *(before ?: &nothing), *(after ?: &nothing) };
    return changes_add_copy(list, &made);
}

int changes_append(struct changes *list, const struct changes *more)
{
    for (EACH_CHANGE(at, more))
        if (!changes_add(list, at->path, &at->before, &at->after))
            return -ENOMEM;
    return 0;
}

int changes_move(struct changes *list, struct changes *more)
{
    for (size_t i = 0; i < more->count; i++) {
        if (!more->items[i].path)
            continue;
        struct change *change = ARRAY_APPEND(list->items, list->count);
        if (!change)
            return -ENOMEM;
        *change = more->items[i];
        more->items[i].path = NULL;
    }
    changes_free(more);
    return 0;
}

static int by_path(const void *one, const void *other)
{
    return strcmp(((const struct change *)one)->path, ((const struct change *)other)->path);
}

void changes_sort(struct changes *list)
{
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, by_path);
}

void changes_sort_distinct(struct changes *list)
{
    changes_sort(list);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (kept > 0 && text_equal(list->items[i].path, list->items[kept - 1].path))
            free(list->items[i].path);
        else
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

size_t changes_position(const struct changes *list, const char *path)
{
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(list->items[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct change *changes_find(const struct changes *list, const char *path)
{
    size_t at = changes_position(list, path);
    return at < list->count && text_equal(list->items[at].path, path) ? &list->items[at] : NULL;
}

struct changes changes_beneath(const struct changes *list, const char *folder)
{
    char bound[PATH_MAX + 2];
    if (!folder[0] || list->count == 0)
        return *list;
    snprintf(bound, sizeof bound, "%.*s/", PATH_MAX, folder);
    size_t first = changes_position(list, bound);
    bound[strlen(bound) - 1]++;
    return (struct changes){ list->items + first, changes_position(list, bound) - first };
}

struct change *changes_find_above(const struct changes *list, const char *path)
{
    char folder[PATH_MAX];
    struct change *found = NULL;
    if (list->count == 0 || text_copy(folder, sizeof folder, path) < 0)
        return NULL;
    while (folder[0] && !(found = changes_find(list, folder)))
        *(strrchr(folder, '/') ?: folder) = '\0';
    return found;
}

/* Sorts a list whose first COUNT items are in order, which costs far less than sorting it all. */
static int merge_tail(struct changes *list, size_t count)
{
    size_t left = list->count - count;
    AUTO_FREE struct change *tail = calloc(left, sizeof *tail);
    if (!tail)
        return -ENOMEM;
    memcpy(tail, list->items + count, left * sizeof *tail);
    qsort(tail, left, sizeof *tail, by_path);
    while (left > 0) {
        struct change *place = &list->items[count + left - 1];
        bool head_is_later = count > 0 && by_path(&list->items[count - 1], &tail[left - 1]) > 0;
        *place = head_is_later ? list->items[--count] : tail[--left];
    }
    return 0;
}

int changes_overlay(struct changes *list, struct changes *newer)
{
    size_t count = list->count;
    for (size_t i = 0; i < newer->count; i++) {
        struct change *older = changes_find(list, newer->items[i].path);
        if (older) {
            free(older->path);
            *older = newer->items[i];
            newer->items[i].path = NULL;
        }
    }
    TRY(changes_move(list, newer));
    return list->count > count ? merge_tail(list, count) : 0;
}

static void put_version(struct buf *buf, const struct version *version)
{
    buf_put_u32(buf, version->mode);
    if (!version->mode)
        return;
    buf_put_u64(buf, version->size);
    buf_add(buf, version->hash, HASH_BYTES);
    buf_put_u64(buf, version->pack);
    buf_put_u64(buf, version->offset);
    buf_put_u64(buf, version->inode);
    buf_put_u64(buf, (uint64_t)version->mtime);
    buf_put_u64(buf, (uint64_t)version->ctime);
}

static struct version read_version(struct reader *reader)
{
    struct version version = { .mode = reader_u32(reader) };
    if (!version.mode)
        return version;
    if ((version.mode & ~(uint32_t)(S_IFMT | ACCESSPERMS)) ||
        !(version_has_content(&version) || S_ISDIR(version.mode) || version.mode == MODE_GITLINK))
        reader->failed = true;
    version.size = reader_u64(reader);
    const void *hash = reader_bytes(reader, HASH_BYTES);
    if (hash)
        memcpy(version.hash, hash, HASH_BYTES);
    version.pack = reader_u64(reader);
    version.offset = reader_u64(reader);
    version.inode = reader_u64(reader);
    version.mtime = (int64_t)reader_u64(reader);
    version.ctime = (int64_t)reader_u64(reader);
    return version;
}

void buf_put_changes(struct buf *buf, const struct changes *list)
{
    buf_put_u32(buf, (uint32_t)list->count);
    for (EACH_CHANGE(change, list)) {
        buf_put_string(buf, change->path);
        buf_put_u8(buf, change->flags & ~CHANGE_VISITED);
        buf_put_u8(buf, change->omission);
        put_version(buf, &change->before);
        put_version(buf, &change->after);
    }
}

static bool path_is_within_limits(const char *path, bool with_git)
{
    const char *name = path;
    for (size_t depth = 0; depth <= DEPTH_MAX; depth++) {
        size_t len = strcspn(name, "/");
        if ((len <= 2 && strspn(name, ".") >= len) || len > NAME_MAX ||
            (!with_git && name_is_git(name, len)))
            return false;
        if (!name[len])
            return name + len - path <= CHANGE_PATH_MAX;
        name += len + 1;
    }
    return false;
}

static void read_changes(struct reader *reader, bool with_git, struct changes *list)
{
    const char *previous = NULL;
    for (uint32_t left = reader_u32(reader); left > 0 && !reader->failed; left--) {
        const char *path = reader_string(reader, CHANGE_PATH_MAX + NAME_MAX + 1);
        struct change change = { (char *)path };
        change.flags = reader_u8(reader) & ~CHANGE_VISITED;
        change.omission = reader_u8(reader);
        change.before = read_version(reader);
        change.after = read_version(reader);
        /* The base has an entry for the top of the tree, which holds its ignore rules. */
        bool is_top = !path[0] && !change.before.mode && S_ISDIR(change.after.mode);
        bool has_any_path = !with_git && (is_top || change.omission);
        if (change.omission >= OMISSION_KINDS || (previous && strcmp(previous, path) >= 0) ||
            !(has_any_path || path_is_within_limits(path, with_git)) ||
            !changes_add_copy(list, &change))
            reader->failed = true;
        previous = path;
    }
}

void reader_changes(struct reader *reader, struct changes *list)
{
    read_changes(reader, false, list);
}

void reader_changes_with_git(struct reader *reader, struct changes *list)
{
    read_changes(reader, true, list);
}

/* HFS+ ignores these characters when it compares names. */
static bool is_ignorable(uint32_t point)
{
    return (point >= 0x200c && point <= 0x200f) || (point >= 0x202a && point <= 0x202e) ||
           (point >= 0x206a && point <= 0x206f) || point == 0xfeff;
}

/* FAT and NTFS drop trailing dots and spaces, and take what follows a colon for a stream. */
static bool name_reads_as(const char *name, size_t len, const char *word)
{
    for (size_t at = 0, step; at < len; at += step) {
        uint32_t point = (unsigned char)name[at];
        step = point < 0x80 ? 1 : utf8_decode(name + at, len - at, &point);
        if (step == 0)
            return false;
        if (is_ignorable(point))
            continue;
        if (!*word && (point == ':' || point == '\\'))
            return true;
        if (*word ? point >= 0x80 || tolower((int)point) != *word++ : point != '.' && point != ' ')
            return false;
    }
    return !*word;
}

bool name_is_git(const char *name, size_t len)
{
    /* Most names show by their first letter that they are not. */
    if (len > 0 && isalnum((unsigned char)name[0]) && tolower((unsigned char)name[0]) != 'g')
        return false;
    return name_reads_as(name, len, ".git") || name_reads_as(name, len, "git~1");
}

bool path_is_plain(const char *path)
{
    return path_is_within_limits(path, false);
}
