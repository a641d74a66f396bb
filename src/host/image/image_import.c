/* Unpacks the source of --image into images/DIGEST. skopeo copies the image and checks its digests,
 * and umoci unpacks it. Each runs confined, and can write only to a draft folder. */
#include "host/image/image.h"
#include "host/image/metadata.h"
#include "host/image/store.h"
#include "host/tiers/tool.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"

#include <sys/stat.h>

#ifdef __aarch64__
#define IMAGE_ARCHITECTURE "arm64"
#else
#define IMAGE_ARCHITECTURE "amd64"
#endif
#define SOURCE_FORMS "docker://NAME, or an OCI layout or archive as PATH or PATH:TAG"

const struct engine_kind engine_skopeo = { "skopeo",
                                           { "/usr/bin/skopeo", "/usr/local/bin/skopeo" },
                                           "skopeo" };
static const struct engine_kind umoci = { "umoci",
                                          { "/usr/bin/umoci", "/usr/local/bin/umoci" },
                                          "umoci" };

struct import {
    const struct state *state;
    const struct policy *policy;
    struct box *box;
    int images;
    int source;
    const char *tag; /* with its colon, or "" */
    bool is_layout;
    char *identity; /* of the source, or NULL; it changes when the source does */
    int draft;
    uid_t uid;
    char digest[IMAGE_ID_MAX + 1];
};

static void import_close(struct import *import)
{
    free(import->identity);
    close_fd(&import->draft);
    close_fd(&import->source);
    close_fd(&import->images);
}

static int open_source(struct import *import, const char *source, struct error *err)
{
    static const char *const transports[] = { "oci:", "oci-archive:", "docker-archive:" };
    for (size_t i = 0; i < COUNT(transports); i++)
        if (text_after(source, transports[i]))
            source += strlen(transports[i]);
    AUTO_FREE char *path = strdup(source);
    if (!path)
        return fail_memory(err);
    for (char *colon; (import->source = open(path, O_PATH | O_CLOEXEC)) < 0; *colon = '\0')
        if (!(colon = strrchr(path, ':')))
            return fail(err, -errno, "cannot open the image %s: %m. --image takes " SOURCE_FORMS,
                        source);
    import->tag = source + strlen(path);
    return 0;
}

static int identify_source(struct import *import, const char *source, struct error *err)
{
    struct stat status;
    import->is_layout = fstatat(import->source, "index.json", &status, 0) == 0;
    if ((!import->is_layout && fstat(import->source, &status) < 0) || !S_ISREG(status.st_mode))
        return fail(err, -EINVAL, "%s is no image; --image takes " SOURCE_FORMS, source);
    import->identity =
        text_format("%ju %ju %jd %jd.%ld %s", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
                    (intmax_t)status.st_size, (intmax_t)status.st_ctim.tv_sec,
                    status.st_ctim.tv_nsec, import->tag);
    return import->identity ? 0 : fail_memory(err);
}

static int run_tool(const struct import *import, struct tool tool, struct error *err)
{
    AUTO(root_plan_free) struct root_plan plan = { 0 };
    TRY(root_plan_mount(&plan, ENTRY_LENT, "/source", import->source, err));
    TRY(root_plan_mount(&plan, ENTRY_WRITABLE, "/draft", import->draft, err));
    /* skopeo extracts archives in /var/tmp, whatever its options say. */
    TRY(root_plan_mount(&plan, ENTRY_WRITABLE, "/var/tmp", import->draft, err));
    tool.uid = import->uid;
    tool.plan = &plan;
    return tool_run(&tool, "unpacking the image", err);
}

struct last_words skopeo_cause(const char *words)
{
    static const char field[] = "level=fatal msg=\"";
    const char *found = strstr(words, field);
    const char *from = found ? found + strlen(field) : words;
    /* `skopeo inspect` starts every failure so, even if the name is well formed. */
    if (text_after(from, "Error parsing image name") && strstr(from, "\": "))
        from = strstr(from, "\": ") + strlen("\": ");
    struct last_words cause = { 0 };
    for (size_t len = 0; *from && len < LAST_WORDS_MAX; from++) {
        size_t slashes = strspn(from, "\\");
        if (found && *from == '"')
            break;
        from += from[slashes] == '"' ? slashes : 0;
        cause.text[len++] = *from;
    }
    return cause;
}

/* umoci cannot read zstd, so such layers become gzip. skopeo gives an archive's unlisted folders to
 * uid 0, and fails unless that is its own. */
static int copy_from(const struct import *import, const char *place, struct error *err)
{
    struct engine engine;
    TRY(engine_find(import->state, import->policy, &engine_skopeo, &engine, err));
    AUTO_FREE char *from = text_format("%s%s", place, import->tag);
    char *const argv[] = {
        engine.path, "--insecure-policy",           "copy",
        "--quiet",   "--dest-compress-format=gzip", "--dest-compress-level=1",
        from,        "oci:/draft/layout:image",     NULL,
    };
    int result = from
                     ? run_tool(import, (struct tool){ .argv = argv, .appears_as_root = true }, err)
                     : fail_memory(err);
    return result == -EBADMSG ? fail(err, result, "%s", skopeo_cause(err->text).text) : result;
}

static bool is_gzipped(int file)
{
    AUTO_CLOSE int readable = open(fd_path(file).text, O_RDONLY | O_CLOEXEC);
    uint8_t start[2];
    return fd_read_exactly(readable, start, sizeof start) == 0 && start[0] == 0x1f &&
           start[1] == 0x8b;
}

/* For what `docker save` writes. Debian 12's skopeo misreads that if it is gzipped. */
static int copy_saved(const struct import *import, struct error *err)
{
    if (!is_gzipped(import->source))
        return copy_from(import, "docker-archive:/source", err);
    char *const argv[] = { "/bin/sh", "-c", "exec /bin/gzip -d </source >/draft/saved", NULL };
    TRY(run_tool(import, (struct tool){ .argv = argv }, err));
    return copy_from(import, "docker-archive:/draft/saved", err);
}

static bool lacks(const struct error *err, const char *file)
{
    const char *named = strstr(err->text, file);
    return named && (strstr(named, "no such file") || strstr(named, "does not exist"));
}

/* An archive is in OCI's format, or else in the one that `docker save` writes, or in both. */
static int copy_source(const struct import *import, struct error *err)
{
    int result = copy_from(import, import->is_layout ? "oci:/source" : "oci-archive:/source", err);
    if (result != -EBADMSG || import->is_layout)
        return result;
    struct error second;
    if (copy_saved(import, &second) == 0)
        return 0;
    if (!lacks(err, "index.json"))
        return result;
    if (!lacks(&second, "manifest.json"))
        return fail(err, second.code, "%s", second.text);
    return fail(err, result,
                "the archive has neither index.json nor manifest.json at its top; `docker save` "
                "writes one that has, and `docker export` does not");
}

/* Reads the document that METADATA's digest names. */
static int read_blob(const struct import *import, enum image_document kind,
                     struct image_metadata *metadata, struct error *err)
{
    AUTO_FREE char *path = text_format("layout/blobs/sha256/%s", metadata->digest);
    return path ? image_metadata_read(import->draft, path, kind, metadata, err) : fail_memory(err);
}

/* The index names the manifest, whose digest identifies the image and which names the config. */
static int read_documents(struct import *import, struct image_metadata *metadata, struct error *err)
{
    TRY(image_metadata_read(import->draft, "layout/index.json", IMAGE_INDEX, metadata, err));
    memcpy(import->digest, metadata->digest, sizeof import->digest);
    TRY(read_blob(import, IMAGE_MANIFEST, metadata, err));
    return read_blob(import, IMAGE_CONFIG, metadata, err);
}

static int read_config(struct import *import, struct image_metadata *metadata, struct error *err)
{
    int result = read_documents(import, metadata, err);
    if (result == -EBADMSG)
        return fail(err, result, "it has no configuration that can be read");
    if (result == 0 && !text_equal(metadata->architecture, IMAGE_ARCHITECTURE))
        return fail(err, -ENOEXEC, "it is for %s, and this machine is " IMAGE_ARCHITECTURE,
                    metadata->architecture);
    return result;
}

static int unpack_layers(const struct import *import, struct error *err)
{
    struct engine engine;
    TRY(engine_find(import->state, import->policy, &umoci, &engine, err));
    char *const argv[] = {
        engine.path,           "--log=error",          "raw", "unpack", "--rootless", "--image",
        "/draft/layout:image", ("/draft/" IMAGE_ROOT), NULL,
    };
    return run_tool(import, (struct tool){ .argv = argv }, err);
}

/* Keeps only the root and the variables. One rename makes images/DIGEST appear complete. */
static int publish(const struct import *import, const struct strlist *variables, struct error *err)
{
    AUTO_CLOSE int root = open_beneath(import->draft, IMAGE_ROOT, O_PATH | O_DIRECTORY);
    if (root < 0 || chmod(fd_path(root).text, 0755) < 0 || tree_remove(import->draft, "whole") < 0)
        return fail(err, -errno, "cannot find its root: %m");
    AUTO_CLOSE int staged = make_folders_beneath(import->draft, "whole", 0700);
    AUTO_JSON *record = json_pack("{s:o}", "env", json_from_strlist(variables));
    TRY(json_write_file(staged, "image.json", record, SURVIVES_KILL, err));
    if (renameat(import->draft, IMAGE_ROOT, staged, IMAGE_ROOT) < 0 || syncfs(staged) < 0 ||
        renameat(import->draft, "whole", import->images, import->digest) < 0)
        return fail(err, -errno, "cannot keep it: %m");
    return 0;
}

static int begin_draft(struct import *import, struct error *err)
{
    import->uid = box_choose_uid();
    int result = tree_remove(import->images, IMAGE_DRAFT);
    if (result < 0)
        return fail(err, result, "cannot remove an earlier draft: %m");
    import->draft =
        box_own_folder(&(struct box){ .fd = import->images, .uid = import->uid }, IMAGE_DRAFT, err);
    return import->draft;
}

static int unpack(struct import *import, struct error *err)
{
    AUTO(image_metadata_free) struct image_metadata metadata = { 0 };
    TRY(copy_source(import, err));
    TRY(read_config(import, &metadata, err));
    if (faccessat(import->images, import->digest, F_OK, 0) == 0)
        return 0;
    TRY(unpack_layers(import, err));
    return publish(import, &metadata.variables, err);
}

static int make_scratch(struct import *import, struct error *err)
{
    if (mkdirat(import->draft, IMAGE_ROOT, 0755) < 0)
        return fail(err, -errno, "cannot make its root: %m");
    return publish(import, &(struct strlist){ 0 }, err);
}

static int hold_if_known(const struct import *import)
{
    if (import->source < 0)
        return image_hold(import->images, IMAGE_SCRATCH, import->box);
    return import->identity ? image_hold_noted(import->images, import->identity, import->box)
                            : -ENOENT;
}

static int import_locked(struct import *import, struct error *err)
{
    TRY(begin_draft(import, err));
    int result = import->source < 0 ? make_scratch(import, err) : unpack(import, err);
    tree_remove(import->images, IMAGE_DRAFT);
    TRY(result);
    AUTO_CLOSE int hold = image_hold(import->images, import->digest, import->box);
    if (hold < 0)
        return fail(err, hold, "cannot open it: %m");
    if (import->identity)
        TRY(image_note(import->images, import->identity, import->box, err));
    return take_fd(&hold);
}

static int import_once(struct import *import, struct error *err)
{
    import->images = state_folder(import->state, IMAGES_FOLDER, err);
    TRY(import->images);
    int hold = hold_if_known(import);
    if (hold >= 0)
        return hold;
    AUTO_CLOSE int lock = file_lock(import->images, IMAGES_LOCK);
    if (lock < 0)
        return fail(err, lock, "cannot lock the images: %m");
    hold = hold_if_known(import);
    return hold >= 0 ? hold : import_locked(import, err);
}

int image_import(const struct state *state, const struct policy *policy, const char *source,
                 struct box *box, struct error *err)
{
    AUTO(import_close) struct import import = { state, policy, box, -1, -1, .draft = -1 };
    if (text_equal(source, IMAGE_SCRATCH)) {
        text_copy(import.digest, sizeof import.digest, IMAGE_SCRATCH);
    } else {
        TRY(open_source(&import, source, err));
        TRY(identify_source(&import, source, err));
    }
    int hold = import_once(&import, err);
    return hold < 0 ? fail_within(err, "cannot use the image %s", source) : hold;
}

int image_import_layout(const struct state *state, const struct policy *policy, int layout,
                        struct box *box, struct error *err)
{
    AUTO(import_close)
    struct import import = {
        state, policy, box, -1, fcntl(layout, F_DUPFD_CLOEXEC, 0), "", true, .draft = -1,
    };
    return import.source < 0 ? fail(err, -errno, "cannot open it: %m") : import_once(&import, err);
}
