/* Remembers where in the workspace a box's agent was started, because agents keep their
 * conversations by folder. */
#include "host/agents/agent.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

bool agent_is_program(const struct policy *policy, const char *program)
{
    const struct strlist *command = &policy->command;
    return command->count > 0 && text_equal(path_name(command->items[0]), path_name(program));
}

int agent_note_folder(const struct box *box, const char *folder, struct error *err)
{
    const char *inner = folder ? path_within(folder, box_inner_path(box)) : NULL;
    int result = 0;
    if (inner && inner[0])
        result = file_replace(box->fd, AGENT_FOLDER_FILE, inner, strlen(inner), SURVIVES_KILL);
    else if (unlinkat(box->fd, AGENT_FOLDER_FILE, 0) < 0 && errno != ENOENT)
        result = last_errno();
    return result < 0 ? fail(err, result, "cannot record where box %s starts: %m", box->name) : 0;
}

int agent_last_folder(const struct box *box, char **folder, struct error *err)
{
    AUTO_BUF struct buf inner = { 0 };
    int result = file_read(box->fd, AGENT_FOLDER_FILE, &inner);
    if (result == -ENOENT)
        return 0;
    if (result < 0)
        return fail(err, result, "cannot read where box %s last started: %m", box->name);
    *folder = path_join(box_inner_path(box), buf_text(&inner));
    return *folder ? 0 : fail_memory(err);
}
