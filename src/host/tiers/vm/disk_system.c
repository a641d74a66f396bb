/* Builds the vm tier's read-only system disk, and caches it beside the unpacked images. */
#include "host/state/file_key.h"
#include "host/tiers/system.h"
#include "host/tiers/vm/disk.h"
#include "host/tiers/vm/guest_plan.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <sys/stat.h>

#define HOST_DISK_PREFIX "system-"
/* Deep enough to notice a package installed in /usr/local/lib/python3/dist-packages. */
#define FINGERPRINT_DEPTH 4

static int fingerprint_folder(int parent, const char *name, int depth, struct buf *fingerprint)
{
    AUTO_CLOSE int folder = open_beneath(parent, name, O_RDONLY | O_DIRECTORY);
    struct stat status;
    if (folder < 0 || fstat(folder, &status) < 0)
        return 0;
    if (fingerprint->len > MIB) {
        struct file_key so_far = file_key_of(buf_text(fingerprint), fingerprint->len);
        buf_reset(fingerprint);
        buf_add_text(fingerprint, so_far.text);
    }
    TRY(buf_printf(fingerprint, "%s %jd.%ld\n", name, (intmax_t)status.st_ctim.tv_sec,
                   status.st_ctim.tv_nsec));
    AUTO_LISTING struct listing listing = { 0 };
    if (depth < FINGERPRINT_DEPTH)
        TRY(listing_read(folder, SIZE_MAX, &listing));
    for (struct listed entry; listing_next(&listing, &entry);)
        if (entry.type == DT_DIR)
            TRY(fingerprint_folder(folder, entry.name, depth + 1, fingerprint));
    return 0;
}

/* Every box shares the disk, so private folders are masked. FINGERPRINT changes when /usr does. */
static int describe_host(const struct box_setup *setup, struct root_plan *plan,
                         struct buf *fingerprint, struct error *err)
{
    AUTO(root_plan_free) struct root_plan system = { 0 };
    TRY(system_add_host(&system, err));
    TRY(system_add_host_data(&system, err));
    TRY(system_mask_private(setup->state, setup->box, &system, err));
    for (const struct root_entry *entry = system.entries; entry < system.entries + system.count;
         entry++) {
        int result = entry->kind == ENTRY_MASK
                         ? buf_printf(fingerprint, "%s\n", entry->target)
                         : fingerprint_folder(entry->source, ".", 0, fingerprint);
        if (result < 0)
            return fail(err, result, "cannot list %s: %m", entry->target);
    }
    /* Package managers rewrite this file whenever a library changes, at any depth. */
    struct stat libraries = { 0 };
    stat("/etc/ld.so.cache", &libraries);
    if (buf_printf(fingerprint, "%jd", (intmax_t)libraries.st_mtime) < 0)
        return fail_memory(err);
    TRY(setup->box->setup[0] ? system_lay_setup(setup->state, setup->box, &system, err) : 0);
    return guest_plan_files(&system, true, plan, err);
}

static int describe_image(const struct box_setup *setup, struct root_plan *plan, struct error *err)
{
    AUTO_CLOSE int root = system_open_image(setup->state, setup->box, IMAGE_ROOT, err);
    TRY(root);
    AUTO_CLOSE int layer = -1;
    if (setup->box->setup[0])
        TRY(layer = system_open_setup(setup->state, setup->box, IMAGE_ROOT, err));
    return root_plan_add(plan, &(struct root_entry){ ENTRY_IMAGE, ENGINE_BOX, root, layer }, err);
}

/* Unlinking is safe: a running box keeps its disk open. */
static void remove_outdated(int images)
{
    AUTO_STRLIST struct strlist names = { 0 };
    folder_list(images, &names);
    for (size_t i = 0; i < names.count; i++)
        if (text_after(names.items[i], HOST_DISK_PREFIX))
            unlinkat(images, names.items[i], 0);
}

static int build(const struct box_setup *setup, int images, const char *name,
                 struct root_plan *plan, struct error *err)
{
    AUTO_CLOSE int lock = file_lock(images, IMAGES_LOCK);
    if (lock < 0)
        return fail(err, lock, "cannot lock the images: %m");
    if (faccessat(images, name, F_OK, 0) == 0)
        return 0;
    if (text_after(name, HOST_DISK_PREFIX)) {
        say("copying this machine's /usr to a disk for the vm tier, which is kept until /usr "
            "changes; with --image it would be smaller");
        remove_outdated(images);
    }
    const char *activity = "building the system's disk";
    const struct disk disk = {
        setup->state, setup->policy, images, IMAGE_DISK_DRAFT, box_choose_uid(), 0, activity,
    };
    TRY(disk_make(&disk, plan, err));
    if (renameat(images, IMAGE_DISK_DRAFT, images, name) < 0)
        return fail(err, -errno, "cannot keep the system's disk: %m");
    return 0;
}

int disk_of_system(const struct box_setup *setup, char *path, size_t size, struct error *err)
{
    AUTO_CLOSE int images = state_folder(setup->state, IMAGES_FOLDER, err);
    TRY(images);
    AUTO(root_plan_free) struct root_plan plan = { 0 };
    AUTO_BUF struct buf fingerprint = { 0 };
    if (setup->box->image[0]) {
        TRY(describe_image(setup, &plan, err));
        snprintf(path, size, IMAGES_FOLDER "/%s" IMAGE_DISK_SUFFIX, setup->box->image);
    } else {
        TRY(describe_host(setup, &plan, &fingerprint, err));
        snprintf(path, size, IMAGES_FOLDER "/" HOST_DISK_PREFIX "%s" IMAGE_DISK_SUFFIX,
                 file_key_of(buf_text(&fingerprint), fingerprint.len).text);
    }
    if (setup->box->setup[0])
        snprintf(path, size, IMAGES_FOLDER "/%s" IMAGE_DISK_SUFFIX, setup->box->setup);
    const char *name = path_name(path);
    return faccessat(images, name, F_OK, 0) == 0 ? 0 : build(setup, images, name, &plan, err);
}
