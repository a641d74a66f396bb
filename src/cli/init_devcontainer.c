/* Anyone may have written the file. It is parsed confined, and its text reaches the policy only as
 * quoted strings, which the user reads in `cordon trust`. */
#include "cli/init_devcontainer.h"

#include "host/config/project_policy.h"
#include "lib/base/fd.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/policy/render.h"

#include <sys/stat.h>

#define FOLDER ".devcontainer"
#define FILE_NAME "devcontainer.json"
#define WORKSPACE_VARIABLE "${containerWorkspaceFolder}"
#define BETWEEN_WORDS " \t\r\n;&|()<>'\"="
#define PLAIN_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+@:=,-"

/* In the order in which they run. initializeCommand is meant for the host, so it is never taken. */
static const char *const command_keys[] = { "onCreateCommand", "updateContentCommand",
                                            "postCreateCommand" };
static const char *const keys_left_out[] = {
    "build",        "dockerFile", "dockerComposeFile", "features",          "initializeCommand",
    "containerEnv", "remoteEnv",  "postStartCommand",  "postAttachCommand",
};

/* The profile that a program needs, and the files that it reads without being told. */
static const struct tool {
    const char *programs[6];
    const char *profile;
    const char *files[6];
} tools[] = {
    { { "apt", "apt-get" }, "apt" },
    { { "pip", "pip3", "pipx" }, "pypi" },
    { { "uv", "poetry" }, "pypi", { "pyproject.toml", "uv.lock", "poetry.lock" } },
    { { "npm", "npx", "yarn", "pnpm", "corepack" },
      "npm",
      { "package.json", "package-lock.json", "yarn.lock", "pnpm-lock.yaml" } },
    { { "cargo" }, "cargo", { "Cargo.toml", "Cargo.lock" } },
    { { "go" }, "go", { "go.mod", "go.sum" } },
};

struct proposal {
    int workspace;
    char *path; /* of the file, in the workspace */
    struct node document;
    struct strlist run, files, extends;
};

static void proposal_free(struct proposal *proposal)
{
    close_fd(&proposal->workspace);
    free(proposal->path);
    node_free(&proposal->document);
    strlist_free(&proposal->run);
    strlist_free(&proposal->files);
    strlist_free(&proposal->extends);
}

static int open_plain_file(int workspace, const char *path)
{
    AUTO_CLOSE int file = open_beneath(workspace, path, O_RDONLY | O_NONBLOCK);
    struct stat status;
    TRY(file);
    return fstat(file, &status) == 0 && S_ISREG(status.st_mode) ? take_fd(&file) : -EINVAL;
}

/* The places that the specification gives, in its order. */
static int find_file(struct proposal *proposal)
{
    AUTO_STRLIST struct strlist places = { 0 }, names = { 0 };
    AUTO_CLOSE int folder = open_beneath(proposal->workspace, FOLDER, O_PATH | O_DIRECTORY);
    strlist_add_all(&places, (char *[]){ FOLDER "/" FILE_NAME, "." FILE_NAME, NULL });
    folder_list(folder, &names);
    strlist_sort(&names);
    for (size_t i = 0; i < names.count; i++)
        strlist_addf(&places, FOLDER "/%s/" FILE_NAME, names.items[i]);
    for (size_t i = 0; i < places.count; i++) {
        int file = open_plain_file(proposal->workspace, places.items[i]);
        if (file != -ENOENT && file != -ENOTDIR) {
            proposal->path = take_ptr(&places.items[i]);
            return file;
        }
    }
    return -ENOENT;
}

static int parse_file(struct proposal *proposal, int file, struct error *err)
{
    AUTO_BUF struct buf content = { .limit = DOCUMENT_MAX };
    if (file == -ELOOP || file == -EINVAL)
        return fail(err, file, "%s is a link, or no plain file", proposal->path);
    int result = file < 0 ? file : fd_read_all(file, &content);
    if (result < 0)
        return fail(err, result, "cannot read %s: %m", proposal->path);
    return project_file_parse(proposal->path, &content, SYNTAX_JSON, &proposal->document, err);
}

/* A set-up starts in the workspace, so WORKSPACE can stand for that folder without naming it. */
static void put_command_text(struct buf *out, const char *text, const char *workspace)
{
    for (const char *mark; (mark = strstr(text, WORKSPACE_VARIABLE));) {
        buf_printf(out, "%.*s%s", (int)(mark - text), text, workspace);
        text = mark + strlen(WORKSPACE_VARIABLE);
    }
    buf_add_text(out, text);
}

static void put_shell_word(struct buf *out, const char *text)
{
    AUTO_BUF struct buf word = { 0 };
    put_command_text(&word, text, ".");
    text = buf_text(&word);
    const char *quote = text[0] && !text[strspn(text, PLAIN_IN_SHELL)] ? "" : "'";
    buf_printf(out, "%s%s", out->len ? " " : "", quote);
    for (; *text; text++)
        buf_add_text(out, *text == '\'' ? "'\\''" : (char[]){ *text, '\0' });
    buf_add_text(out, quote);
}

/* A command is a line for the shell, a list of words that no shell reads, or a map of those. */
static void add_command(struct proposal *proposal, const struct node *node)
{
    AUTO_BUF struct buf line = { 0 };
    if (node_is_empty(node))
        return;
    if (node->text)
        put_command_text(&line, node->text, "${PWD}");
    for (size_t i = 0; i < node->count; i++) {
        if (node->kind == NODE_MAP)
            add_command(proposal, &node->items[i]);
        else if (node->items[i].text)
            put_shell_word(&line, node->items[i].text);
    }
    if (line.len > 0)
        strlist_add(&proposal->run, line.data);
}

static void add_file_if_there(struct proposal *proposal, const char *written)
{
    const char *word = text_after(written, "${PWD}/") ?: text_after(written, "./") ?: written;
    AUTO_CLOSE int file = open_plain_file(proposal->workspace, word);
    if (file >= 0 && !strstr(word, "..") && !strchr("~$", word[0]) &&
        !strlist_has(&proposal->files, word))
        strlist_add(&proposal->files, word);
}

static void add_needs_of_word(struct proposal *proposal, const char *word)
{
    add_file_if_there(proposal, word);
    for (const struct tool *tool = tools; tool < tools + COUNT(tools); tool++) {
        const char *const *program = tool->programs;
        while (*program && !text_equal(*program, path_name(word)))
            program++;
        if (*program && !strlist_has(&proposal->extends, tool->profile))
            strlist_add(&proposal->extends, tool->profile);
        for (const char *const *file = tool->files; *program && *file; file++)
            add_file_if_there(proposal, *file);
    }
}

static void add_needs(struct proposal *proposal, const char *command)
{
    AUTO_FREE char *words = strdup(command);
    for (char *rest = words, *word; (word = strsep(&rest, BETWEEN_WORDS));)
        if (word[0])
            add_needs_of_word(proposal, word);
}

static void put_list(struct buf *out, const char *key, const struct strlist *list)
{
    buf_printf(out, "    %s:\n", key);
    for (size_t i = 0; i < list->count; i++) {
        buf_add_text(out, "      - ");
        policy_render_text(out, list->items[i]);
        buf_add_text(out, "\n");
    }
}

static void put_image(struct buf *out, const struct node *image)
{
    if (!image || image->kind != NODE_TEXT || !image->text[0])
        return;
    AUTO_FREE char *source = text_format("docker://%s", image->text);
    buf_add_text(out, "  image: ");
    policy_render_text(out, source ?: "");
    buf_add_text(out, "\n");
}

static int put_section(const struct proposal *proposal, struct buf *out)
{
    buf_add_text(out, "# From ");
    text_escape(out, proposal->path, strlen(proposal->path), ESCAPE_LINE);
    buf_add_text(out, ".\n");
    for (size_t i = 0; i < COUNT(keys_left_out); i++)
        if (!node_is_empty(node_get(&proposal->document, keys_left_out[i])))
            buf_printf(out, "# Its `%s` is not carried over.\n", keys_left_out[i]);
    buf_add_text(out, "system:\n");
    put_image(out, node_get(&proposal->document, "image"));
    buf_add_text(out,
                 "  # Runs once, as root in a box of its own. What it writes in the workspace is "
                 "not kept.\n  setup:\n");
    put_list(out, "run", &proposal->run);
    put_list(out, "files", &proposal->files);
    put_list(out, "extends", &proposal->extends);
    buf_add_text(out, "\n");
    return out->failed | proposal->run.failed | proposal->files.failed | proposal->extends.failed;
}

int devcontainer_write_system(const char *workspace, struct buf *out)
{
    AUTO(proposal_free) struct proposal proposal = { open_exactly(workspace, O_PATH) };
    AUTO_CLOSE int file = find_file(&proposal);
    struct error err;
    if (!proposal.path)
        return 0;
    if (parse_file(&proposal, file, &err) < 0) {
        say("%s; so no set-up is proposed", err.text);
        return 0;
    }
    for (size_t i = 0; i < COUNT(command_keys); i++)
        add_command(&proposal, node_get(&proposal.document, command_keys[i]));
    for (size_t i = 0; i < proposal.run.count; i++)
        add_needs(&proposal, proposal.run.items[i]);
    return put_section(&proposal, out);
}
