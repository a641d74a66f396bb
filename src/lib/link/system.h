/* What the host puts in the root plan of a box with sudo, for init to make a writable system from.
 * Only the sockets remain once the box has started. */
#pragma once

#include "lib/link/control.h"

/* The top folders of an image, or of the host's system. None has a mount beneath it but masks. */
#define SYSTEM_BASE "/run/cordon-base"
/* A scratch folder for what root changes. */
#define SYSTEM_CHANGES "/run/cordon-changes"
/* The box's SYSTEM_FOLDER, where those changes are saved. */
#define SYSTEM_ARCHIVES "/run/cordon-archives"
/* A text: the pids limit, and then each path that is carried over into the new root. Every item
 * ends with SYSTEM_PLAN_END, which no such path holds. */
#define SYSTEM_PLAN "/run/cordon-plan"
#define SYSTEM_PLAN_END "//"
/* A link to init, which only a box with containers has. */
#define SYSTEM_DOCKER BOX_PROGRAMS "/docker"

#define SYSTEM_SUDO_SOCKET "/run/cordon-sudo.sock"
#define SYSTEM_SAVE_SOCKET "/run/cordon-save.sock"

/* In a box's folder: the archives of what root has changed, and the name of the first. */
#define SAVED_ROOT SYSTEM_FOLDER "/root"
#define SAVED_FIRST "1.whole"

/* On the host, `cordon-init UNPACK_OPTION UID` unpacks a set-up's archives. It gets these. */
#define UNPACK_OPTION "--unpack-setup"
enum {
    UNPACK_FD_ARCHIVES = 3,
    UNPACK_FD_TREE,  /* an empty folder */
    UNPACK_FD_OWNED, /* an empty file */
};
