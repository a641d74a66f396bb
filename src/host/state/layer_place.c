#include "host/state/layer_place.h"

#include "lib/base/folder.h"

#include <sys/xattr.h>

#define NUMBER_ATTRIBUTE "user.cordon.layer"
/* Exists in layer-N once the mount point has the attribute, which is set at the first start. */
#define NUMBERED_FILE "numbered"

int layer_mounted_on(int folder)
{
    uint8_t number;
    bool is_numbered = fgetxattr(folder, NUMBER_ATTRIBUTE, &number, 1) == 1;
    return is_numbered && folder_is_empty(folder, ".") == 1 ? number : -1;
}

bool layer_is_in_place(int box_dir, size_t number, const char *path)
{
    AUTO_CLOSE int layer = open_beneath(box_dir, layer_name(number).text, O_PATH);
    AUTO_CLOSE int copy = open_beneath(box_dir, COPY_FOLDER, O_PATH);
    AUTO_CLOSE int folder = open_beneath(copy, path, O_RDONLY | O_DIRECTORY);
    if (faccessat(layer, NUMBERED_FILE, F_OK, 0) < 0)
        return folder_is_empty(folder, ".") == 1;
    return layer_mounted_on(folder) == (int)number;
}

int layer_number_mount_point(int box_dir, int layer, uint8_t number, const char *place)
{
    AUTO_CLOSE int copy = open_beneath(box_dir, COPY_FOLDER, O_PATH);
    AUTO_CLOSE int folder = open_beneath(copy, place, O_RDONLY | O_DIRECTORY);
    TRY(folder);
    if (faccessat(layer, NUMBERED_FILE, F_OK, 0) == 0)
        return 0;
    if (fsetxattr(folder, NUMBER_ATTRIBUTE, &number, 1, 0) < 0)
        return last_errno();
    return file_replace(layer, NUMBERED_FILE, "", 0, SURVIVES_KILL);
}
