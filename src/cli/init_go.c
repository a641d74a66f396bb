#include "cli/init_go.h"

#include "lib/base/error.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/host.h"

#include <ctype.h>

#define BLANKS " \t\r\"`"
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789.-"
#define NAMES_MAX 256

void go_project_free(struct go_project *project)
{
    strlist_free(&project->hosts);
    strlist_free(&project->folders);
}

static void add_once(struct strlist *list, const char *name)
{
    if (list->count < NAMES_MAX && !strlist_has(list, name))
        strlist_add(list, name);
}

/* The host goes into a policy, so it may hold nothing that YAML or a path pattern would read. */
static void add_host(struct strlist *hosts, char *module)
{
    size_t len = strcspn(module, "/");
    module[len] = '\0';
    if (len <= HOST_MAX && strspn(module, HOST_CHARACTERS) == len && module[0] != '.' &&
        strchr(module, '.'))
        add_once(hosts, module);
}

/* In all of Go's files, a module that is needed is the word before a version. */
static void read_line(char *line, struct go_project *project)
{
    char *comment = strstr(line, "//"), *before = NULL, *rest = NULL;
    if (comment)
        *comment = '\0';
    for (char *word = strtok_r(line, BLANKS, &rest); word; word = strtok_r(NULL, BLANKS, &rest)) {
        if (before && word[0] == 'v' && isdigit((unsigned char)word[1]))
            add_host(&project->hosts, before);
        if (text_after(word, "./"))
            add_once(&project->folders, word);
        before = word;
    }
}

void go_project_read(char *text, struct go_project *project)
{
    while (text)
        read_line(strsep(&text, "\n"), project);
}

/* A file that cannot be read adds no host, and the box then asks about those. */
static void read_file(int root, const char *folder, const char *name, struct go_project *project)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_CLOSE int fd = path ? open_beneath(root, path, O_RDONLY | O_NONBLOCK) : -ENOMEM;
    AUTO_BUF struct buf text = { .limit = 16 * MIB };
    if (fd >= 0 && fd_read_all(fd, &text) >= 0)
        go_project_read(text.data, project);
}

static void write_host(const char *host, struct buf *lines)
{
    buf_printf(lines,
               "    - host: proxy.golang.org\n"
               "      methods: [GET, HEAD]\n"
               "      paths: [\"/%s/**\", \"/sumdb/sum.golang.org/lookup/%s/**\", "
               "\"/sumdb/sum.golang.org/lookup/%s@v*\"]\n"
               "    - {host: sum.golang.org, methods: [GET, HEAD], "
               "paths: [\"/lookup/%s/**\", \"/lookup/%s@v*\"]}\n",
               host, host, host, host, host);
}

int go_rules_write(const char *workspace, struct buf *lines)
{
    static const char *const files[] = { "go.work", "go.work.sum", "go.mod", "go.sum" };
    AUTO(go_project_free) struct go_project project = { 0 };
    AUTO_CLOSE int root = open(workspace, O_PATH | O_DIRECTORY | O_CLOEXEC);
    add_once(&project.folders, ".");
    /* The list grows as `use` and `replace` name more folders. */
    for (size_t i = 0; i < project.folders.count; i++)
        for (size_t j = 0; j < COUNT(files); j++)
            read_file(root, project.folders.items[i], files[j], &project);
    TRY(project.hosts.failed | project.folders.failed);
    if (project.hosts.count > 0)
        buf_add_text(lines,
                     "    # The hosts of this project's Go modules. Whoever runs one can read "
                     "what a box asks for.\n");
    for (size_t i = 0; i < project.hosts.count; i++)
        write_host(project.hosts.items[i], lines);
    return lines->failed;
}
