/* Unpacks the source of --image into images/DIGEST. skopeo copies the image and checks its digests,
 * and umoci unpacks it. Each runs confined, and can write only to a draft folder. */
#include "host/image/image.h"
#include "host/image/metadata.h"
#include "host/state/file_key.h"
#include "host/tiers/tool.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"

#include <sys/stat.h>

#ifdef __aarch64__
#define IMAGE_ARCHITECTURE "arm64"
#else
#define IMAGE_ARCHITECTURE "amd64"
#endif
#define DRAFT "draft"
#define SOURCE_FORMS "an OCI layout or archive, as PATH or PATH:TAG"

static const struct engine_kind skopeo = { "skopeo",
                                           { "/usr/bin/skopeo", "/usr/local/bin/skopeo" },
                                           "skopeo" };
static const struct engine_kind umoci = { "umoci",
                                          { "/usr/bin/umoci", "/usr/local/bin/umoci" },
                                          "umoci" };

struct import {
    const struct state *state;
    const struct policy *policy;
    int images;
    int source;
    const char *tag; /* with its colon, or "" */
    bool is_layout;
    char source_link[80]; /* names a link to the digest; changes when the source does */
    int draft;
    uid_t uid;
    char digest[IMAGE_ID_MAX + 1];
};

static void import_close(struct import *import)
{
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
            return fail(err, -errno,
                        "cannot open the image %s: %m. --image takes " SOURCE_FORMS
                        "; `skopeo copy docker://NAME oci-archive:FILE` fetches one",
                        source);
    import->tag = source + strlen(path);
    return 0;
}

static int name_source_link(struct import *import, const char *source, struct error *err)
{
    struct stat status;
    import->is_layout = fstatat(import->source, "index.json", &status, 0) == 0;
    if ((!import->is_layout && fstat(import->source, &status) < 0) || !S_ISREG(status.st_mode))
        return fail(err, -EINVAL, "%s is no image; --image takes " SOURCE_FORMS, source);
    AUTO_BUF struct buf identity = { 0 };
    if (buf_printf(&identity, "%ju %ju %jd %jd.%ld %s", (uintmax_t)status.st_dev,
                   (uintmax_t)status.st_ino, (intmax_t)status.st_size,
                   (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec, import->tag) < 0)
        return fail_memory(err);
    snprintf(import->source_link, sizeof import->source_link, "source-%s",
             file_key_of(buf_text(&identity), identity.len).text);
    return 0;
}

static bool is_unpacked(const struct import *import)
{
    return import->digest[0] && faccessat(import->images, import->digest, F_OK, 0) == 0;
}

static int run_tool(const struct import *import, char *const *argv, struct error *err)
{
    AUTO(root_plan_free) struct root_plan plan = { 0 };
    TRY(root_plan_mount(&plan, ENTRY_LENT, "/source", import->source, err));
    TRY(root_plan_mount(&plan, ENTRY_WRITABLE, "/draft", import->draft, err));
    /* skopeo extracts archives in /var/tmp, whatever its options say. */
    TRY(root_plan_mount(&plan, ENTRY_WRITABLE, "/var/tmp", import->draft, err));
    return tool_run(&(struct tool){ import->uid, &plan, argv }, "unpacking the image", err);
}

static int copy_as(const struct import *import, const char *transport, struct error *err)
{
    struct engine engine;
    TRY(engine_find(import->state, import->policy, &skopeo, &engine, err));
    AUTO_FREE char *from = text_format("%s:/source%s", transport, import->tag);
    char *const argv[] = {
        engine.path, "--insecure-policy", "copy", "--quiet", from, "oci:/draft/layout:image", NULL,
    };
    return from ? run_tool(import, argv, err) : fail_memory(err);
}

static int copy_source(const struct import *import, struct error *err)
{
    int result = copy_as(import, import->is_layout ? "oci" : "oci-archive", err);
    struct error second_error;
    /* The archive may instead be in the format that `docker save` writes. */
    if (result == -EBADMSG && !import->is_layout &&
        copy_as(import, "docker-archive", &second_error) == 0)
        return 0;
    return result;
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
    return run_tool(import, argv, err);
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
    int result = tree_remove(import->images, DRAFT);
    if (result < 0)
        return fail(err, result, "cannot remove an earlier draft: %m");
    import->draft =
        box_own_folder(&(struct box){ .fd = import->images, .uid = import->uid }, DRAFT, err);
    return import->draft;
}

static int unpack(struct import *import, struct error *err)
{
    AUTO(image_metadata_free) struct image_metadata metadata = { 0 };
    TRY(copy_source(import, err));
    TRY(read_config(import, &metadata, err));
    if (!is_unpacked(import)) {
        TRY(unpack_layers(import, err));
        TRY(publish(import, &metadata.variables, err));
    }
    unlinkat(import->images, import->source_link, 0);
    if (symlinkat(import->digest, import->images, import->source_link) < 0)
        return fail(err, -errno, "cannot note its digest: %m");
    return 0;
}

static int make_scratch(struct import *import, struct error *err)
{
    if (mkdirat(import->draft, IMAGE_ROOT, 0755) < 0)
        return fail(err, -errno, "cannot make its root: %m");
    return publish(import, &(struct strlist){ 0 }, err);
}

static bool find_unpacked(struct import *import)
{
    char *digest = import->digest;
    if (import->source_link[0]) {
        ssize_t len = readlinkat(import->images, import->source_link, digest, IMAGE_ID_MAX);
        digest[len < 0 ? 0 : len] = '\0';
    }
    return is_unpacked(import);
}

static int import_once(struct import *import, struct error *err)
{
    AUTO_CLOSE int lock = file_lock(import->images, "lock");
    if (lock < 0)
        return fail(err, lock, "cannot lock the images: %m");
    if (find_unpacked(import))
        return 0;
    TRY(begin_draft(import, err));
    int result = import->source < 0 ? make_scratch(import, err) : unpack(import, err);
    tree_remove(import->images, DRAFT);
    return result;
}

int image_import(const struct state *state, const struct policy *policy, const char *source,
                 struct box *box, struct error *err)
{
    AUTO(import_close) struct import import = { state, policy, -1, -1, .draft = -1 };
    import.images = state_folder(state, IMAGES_FOLDER, err);
    TRY(import.images);
    if (text_equal(source, IMAGE_SCRATCH)) {
        text_copy(import.digest, sizeof import.digest, IMAGE_SCRATCH);
    } else {
        TRY(open_source(&import, source, err));
        TRY(name_source_link(&import, source, err));
    }
    if (!find_unpacked(&import) && import_once(&import, err) < 0)
        return fail_within(err, "cannot use the image %s", source);
    return text_copy(box->image, sizeof box->image, import.digest);
}
