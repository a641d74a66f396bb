/* Finding an agent's programs on the host, and the paths that a box needs to run them. */
#include "host/agents/agent.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <sys/stat.h>

#define PACKAGES "/node_modules/"

struct search {
    const char *workspace;
    struct lent_programs *lent;
    struct error *err;
};

void lent_programs_free(struct lent_programs *lent)
{
    strlist_free(&lent->read);
    strmap_free(&lent->links);
}

static bool is_program(const char *path)
{
    struct stat status;
    return path && stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* Resolves links in the folder but not in NAME itself. NULL if NAME is not in PATH. */
static char *find_in_path(const char *name)
{
    const char *folders = getenv("PATH");
    for (size_t len; folders && *folders; folders += len + (folders[len] == ':')) {
        len = strcspn(folders, ":");
        AUTO_FREE char *folder = strndup(folders, len);
        AUTO_FREE char *real = folder ? realpath(folder, NULL) : NULL;
        AUTO_FREE char *path = real ? path_join(real, name) : NULL;
        if (is_program(path))
            return take_ptr(&path);
    }
    return NULL;
}

/* The box has the system's programs and the workspace already. */
static int lend(const struct search *search, const char *path)
{
    if (path_within(path, "/usr") || path_within(path, search->workspace) ||
        strlist_has(&search->lent->read, path))
        return 0;
    return strlist_add(&search->lent->read, path) < 0 ? fail_memory(search->err) : 0;
}

static bool runs_on_node(const char *path)
{
    char start[64] = { 0 };
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 || read(fd, start, sizeof start - 1) < 0 || !text_after(start, "#!"))
        return false;
    start[strcspn(start, "\n")] = '\0';
    return strstr(start, " node") || strstr(start, "/node");
}

/* An npm package needs its dependencies, so the outermost node_modules is lent as a whole. */
static int lend_installation(const struct search *search, const char *real)
{
    const char *packages = strstr(real, PACKAGES);
    if (!packages)
        return lend(search, real);
    AUTO_FREE char *tree = strndup(real, (size_t)(packages - real) + strlen(PACKAGES) - 1);
    return tree ? lend(search, tree) : fail_memory(search->err);
}

/* Some builds of Node keep most of their code in shared libraries, under PREFIX/lib. */
static int lend_node_libraries(const struct search *search, const char *node)
{
    AUTO_FREE char *beside = text_format("%.*s../lib", (int)(path_name(node) - node), node);
    AUTO_FREE char *libraries = beside ? realpath(beside, NULL) : NULL;
    AUTO_CLOSE int folder = libraries ? open_exactly(libraries, O_RDONLY | O_DIRECTORY) : -1;
    AUTO_STRLIST struct strlist names = { 0 };
    if (folder < 0 || folder_list(folder, &names) < 0)
        return 0;
    for (size_t i = 0; i < names.count; i++)
        if (text_after(names.items[i], "libnode.so"))
            return lend(search, libraries);
    return 0;
}

/* Gives 1 if NAME is installed, else 0. */
static int add_program(const struct search *search, const char *name)
{
    if (strmap_get(&search->lent->links, name))
        return 1;
    AUTO_FREE char *found = find_in_path(name);
    AUTO_FREE char *real = found ? realpath(found, NULL) : NULL;
    if (!real)
        return 0;
    /* The project controls a link in the workspace, so such a link must not lend any host path. */
    bool is_in_workspace = path_within(found, search->workspace);
    if (strmap_set(&search->lent->links, name, is_in_workspace ? found : real) < 0)
        return fail_memory(search->err);
    if (!is_in_workspace)
        TRY(lend_installation(search, real));
    if (!is_in_workspace && text_equal(name, "node"))
        TRY(lend_node_libraries(search, real));
    if (runs_on_node(real))
        TRY(add_program(search, "node"));
    return 1;
}

static int refuse_missing(const struct search *search, const char *name, const char *install)
{
    const char *program = strmap_get(&search->lent->links, name);
    if (!program)
        return fail(search->err, -ENOENT,
                    "%s is not installed, or not in your PATH; install it on the host with `%s`",
                    name, install);
    if (runs_on_node(program) && !strmap_get(&search->lent->links, "node"))
        return fail(search->err, -ENOENT,
                    "%s needs node, which is not in your PATH; install Node.js on the host", name);
    return 0;
}

int agent_find_programs(const struct policy *policy, const char *workspace, const char *command,
                        struct lent_programs *lent, struct error *err)
{
    const struct search search = { workspace, lent, err };
    const struct strmap *programs = &policy->agent.programs;
    for (size_t i = 0; i < programs->keys.count; i++)
        TRY(add_program(&search, programs->keys.items[i]));
    /* If the policy sets PATH, the command may be found there instead. */
    const char *install = command ? strmap_get(programs, command) : NULL;
    if (install && !strmap_get(&policy->env_set, "PATH"))
        return refuse_missing(&search, command, install);
    return 0;
}
