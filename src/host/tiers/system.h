/* Where the programs and libraries in a box's root come from: the host, or an unpacked image. */
#pragma once

#include "host/state/box.h"
#include "lib/confine/root_plan.h"

/* In the state folder. It holds each image as DIGEST/IMAGE_ROOT, and the vm tier's system disks. */
#define IMAGES_FOLDER "images"
#define IMAGE_ROOT "rootfs"
/* A set-up's result is kept as an image is, with these beside its IMAGE_ROOT. */
#define SETUP_EMPTY "empty"
#define SETUP_OWNED "owned"
#define IMAGE_DISK_SUFFIX ".ext4"
/* Whoever holds the lock may use the drafts, and add or remove images and disks. */
#define IMAGES_LOCK "lock"
#define IMAGE_DRAFT "draft"
#define IMAGE_DISK_DRAFT "disk-draft"

/* Where packages keep what they compile when they are installed. It ends with NULL. */
extern const char *const system_data_folders[];

/* Adds the host's /usr, /bin, /lib and the like to PLAN. */
int system_add_host(struct root_plan *plan, struct error *err);
/* Masks the state, the settings, the user's home and the workspace, if they lie in that system. */
int system_mask_private(const struct state *state, const struct box *box, struct root_plan *system,
                        struct error *err);
/* Adds system_data_folders and dpkg's database, which belong with the host's /usr. */
int system_add_host_data(struct root_plan *plan, struct error *err);
/* Adds one folder or file of the host at its own path, read-only, if the host has it. */
int system_add_path(struct root_plan *plan, const char *path, struct error *err);
/* Opens NAME in the folder of the box's image, or with "." that folder itself. */
int system_open_image(const struct state *state, const struct box *box, const char *name,
                      struct error *err);

/* system_setup.c. As system_open_image, for the result of the box's set-up. */
int system_open_setup(const struct state *state, const struct box *box, const char *name,
                      struct error *err);
/* Gives each folder of TOPS its layer of the box's set-up, and adds the set-up's other tops. */
int system_lay_setup(const struct state *state, const struct box *box, struct root_plan *tops,
                     struct error *err);
/* True for a top folder that every box gets anew, such as "proc". */
bool system_top_is_replaced(const char *name);
