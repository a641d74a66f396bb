#include "host/diff/hazards.h"

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fnmatch.h>
#include <sys/socket.h>

#define CONTENT_MAX (4 * MIB)

struct hazard {
    const char *why;
    /* Each pattern matches at any depth and in any letter case, and covers all beneath it. */
    const char *names;
    bool even_deleted; /* the deleted file may have forbidden something */
};

static const struct hazard hazards[] = {
    { "Cordon reads its policy from here, once you trust it", ".cordon.yaml .cordon.yml", true },
    { "an agent on the host takes hooks, servers and permissions from here",
      ".claude .claude.json .mcp.json .codex .gemini .cursor .opencode opencode.json "
      "opencode.jsonc "
      ".aider.conf.yml .continue .windsurf .roo .kiro .amazonq .agents",
      true },
    { "an agent on the host obeys this as instructions",
      "CLAUDE.md CLAUDE.local.md AGENTS.md AGENTS.override.md GEMINI.md .cursorrules .clinerules "
      ".windsurfrules .github/copilot-instructions.md" },
    { "an editor may run tasks or programs named here when the folder is opened",
      ".vscode *.code-workspace .idea .run .zed .fleet .helix .vim .exrc .vimrc .nvimrc .nvim.lua "
      ".lazy.lua .dir-locals.el .dir-locals-2.el *.sublime-project" },
    { "a development container runs commands from here, some on the host",
      ".devcontainer .devcontainer.json .gitpod.yml" },
    { "your shell may run this when you enter the folder",
      ".envrc .envrc.* .direnv .autoenv* .mise.toml mise.toml .mise.*.toml mise.*.toml .mise "
      ".config/mise* .rvmrc" },
    { "a debugger or an interpreter runs this when it starts here",
      ".gdbinit .lldbinit .Rprofile .ghci .pdbrc sitecustomize.py usercustomize.py "
      "site-packages/*.pth" },
    { "git may run this as a hook",
      ".husky .huskyrc* .githooks .git-hooks githooks git-hooks .hooks .pre-commit-config.y*ml "
      "lefthook*.y*ml .lefthook* lefthook.toml .overcommit.yml .lintstagedrc* "
      "lint-staged.config.* .simple-git-hooks*" },
    { "git takes filters, drivers or places to fetch from out of this",
      ".gitattributes .gitmodules .lfsconfig .gitconfig" },
    { "another version control system runs hooks that are named here", ".hg .jj .sl .svn" },
    { "CI runs this, with the project's secrets, once it is pushed",
      ".github/workflows .github/actions .gitlab-ci.y*ml .gitlab/ci .circleci .travis.yml "
      "Jenkinsfile azure-pipelines.y*ml bitbucket-pipelines.yml .buildkite .drone.yml .woodpecker* "
      ".forgejo/workflows .gitea/workflows .cirrus.yml appveyor.yml .appveyor.yml "
      "cloudbuild.y*ml" },
    { "a package manager runs this when it installs the project",
      "setup.py binding.gyp .pnpmfile.*js extconf.rb build.rs" },
    { "this tells a package manager what to run, or where to fetch code",
      ".npmrc .yarnrc .yarnrc.yml .yarn/plugins .yarn/releases bunfig.toml .cargo/config "
      ".cargo/config.toml .mvn gradle/wrapper .bundle/config" },
};

static const char *const content_hazards[] = {
    [CONTENT_UNKNOWN] = "Cordon could not check its content",
    [CONTENT_HARMLESS] = NULL,
    [CONTENT_LEAVES_TREE] = "this link leads out of the workspace",
    [CONTENT_ENTERS_GIT] = "this link leads into git's own files",
    [CONTENT_UNCLEAR_JSON] =
        "a package manager may run its scripts, and it is not plain enough JSON to tell",
    [CONTENT_INSTALL_SCRIPT] = "a package manager runs its scripts when it installs",
    [CONTENT_GIT_HOOK] = "git may run a hook that is named here",
    [CONTENT_GIT_HEAD] =
        "this can make its folder a bare repository, whose settings git would obey",
};

struct checker {
    const struct hazard_context *context;
    int root;           /* the user's tree, or negative if that is gone */
    struct child child; /* cordon-changes, from the first question on; `output` is a socket */
};

/* True if the first of NAMES matches the start of PATH, or a link replaces its first folder. */
static bool first_name_matches(const char *names, const char *path, bool is_link)
{
    char pattern[64];
    size_t len = strcspn(names, " ");
    snprintf(pattern, sizeof pattern, "%.*s", (int)len, names);
    if (fnmatch(pattern, path, FNM_PATHNAME | FNM_LEADING_DIR | FNM_CASEFOLD) == 0)
        return true;
    pattern[strcspn(pattern, "/")] = '\0';
    return is_link && strcasecmp(pattern, path) == 0;
}

static const char *after_next(const char *text, char separator)
{
    const char *found = strchr(text, separator);
    return found ? found + 1 : NULL;
}

static const struct hazard *find_hazard(const char *path, bool is_link)
{
    for (const struct hazard *hazard = hazards; hazard < hazards + COUNT(hazards); hazard++)
        for (const char *names = hazard->names; names; names = after_next(names, ' '))
            for (const char *rest = path; rest; rest = after_next(rest, '/'))
                if ((names[0] == '*' || (names[0] | ' ') == (rest[0] | ' ')) &&
                    first_name_matches(names, rest, is_link))
                    return hazard;
    return NULL;
}

static bool is_package(const char *path)
{
    const char *name = path_name(path);
    return strcasecmp(name, "package.json") == 0 || strcasecmp(name, "composer.json") == 0;
}

const char *hazard_of_path(const char *path, bool is_link)
{
    const struct hazard *hazard = find_hazard(path, is_link);
    if (hazard)
        return hazard->why;
    return is_link && is_package(path) ? content_hazards[CONTENT_INSTALL_SCRIPT] : NULL;
}

static int ask(struct checker *checker, enum content_kind kind, const struct buf *first,
               const struct buf *second)
{
    struct child *child = &checker->child;
    if (!child->pid) {
        AUTO_CLOSE int socket = -1;
        TRY(fd_pair(&child->output, &socket));
        const int fds[CHANGES_FD_COUNT] = { socket, socket, -1, checker->root, -1, -1 };
        TRY(changes_program_start(checker->context->box, CHANGES_CHECK_CONTENT, fds, 0, child,
                                  NULL));
    }
    struct content_question question = { kind, { (uint32_t)first->len, (uint32_t)second->len } };
    struct iovec parts[] = { { &question, sizeof question },
                             { first->data, first->len },
                             { second->data, second->len } };
    const struct msghdr message = { .msg_iov = parts, .msg_iovlen = COUNT(parts) };
    size_t size = sizeof question + first->len + second->len;
    TRY((size_t)sendmsg(child->output, &message, MSG_NOSIGNAL) == size ? 0 : -EPIPE);
    uint8_t answer;
    TRY(fd_read_exactly(child->output, &answer, 1));
    return answer < COUNT(content_hazards) ? answer : -EBADMSG;
}

static int load(const struct hazard_context *context, const struct version *version,
                struct buf *out)
{
    return version_has_content(version) ? context->load(context->source, version, out) : 0;
}

/* Passes the content to cordon-changes without looking at it. ASSUMED is the answer for content
 * that cannot be loaded, and for a link in place of the file. */
static enum content_answer check_content(struct checker *checker, const struct change *change,
                                         enum content_kind kind, enum content_answer assumed)
{
    AUTO_BUF struct buf first = { .limit = CONTENT_MAX }, second = { .limit = CONTENT_MAX };
    if ((kind != CONTENT_LINK && S_ISLNK(change->after.mode)) ||
        (kind == CONTENT_PACKAGE ? load(checker->context, &change->before, &first)
                                 : buf_add_text(&first, change->path)) < 0 ||
        load(checker->context, &change->after, &second) < 0)
        return assumed;
    int answer = ask(checker, kind, &first, &second);
    if (answer < 0)
        child_free(&checker->child); /* the next question starts a new process */
    return answer < 0 ? CONTENT_UNKNOWN : (enum content_answer)answer;
}

static bool has_head(const struct checker *checker, const char *path, const char *name)
{
    AUTO_FREE char *head = text_format("%.*sHEAD", (int)(name - path), path);
    const struct change *change = head ? changes_find(checker->context->changes, head) : NULL;
    /* A HEAD that the box deleted still counts, because the user may exclude the deletion. */
    if (!head || (change && change->after.mode))
        return true;
    AUTO_CLOSE int fd = open_beneath(checker->root, head, O_PATH | O_NOFOLLOW);
    return fd >= 0;
}

/* Git takes any folder with a HEAD, refs and objects for a repository. */
static bool makes_repository(const struct checker *checker, const struct change *change)
{
    static const char *const parts[] = { "config", "config.worktree", "commondir", "hooks",
                                         "info",   "objects",         "refs" };
    for (const char *name = change->path; name; name = after_next(name, '/'))
        for (size_t i = 0; i < COUNT(parts); i++)
            if (fnmatch(parts[i], name, FNM_LEADING_DIR | FNM_CASEFOLD) == 0 &&
                has_head(checker, change->path, name))
                return true;
    return false;
}

/* Ignores letter case, because the user's file system may do so. */
static bool is_within(const char *path, const char *folder)
{
    size_t len = strlen(folder);
    return strncasecmp(path, folder, len) == 0 && (!path[len] || path[len] == '/');
}

bool hazard_is_followed(const struct strlist *followed, const char *path, bool is_link)
{
    for (size_t i = 0; i < followed->count; i++)
        if (is_within(path, followed->items[i]) || (is_link && is_within(followed->items[i], path)))
            return true;
    return false;
}

static const char *hazard_of_change(struct checker *checker, const struct change *change)
{
    if (change_is_gitlink(change))
        return "git checks out this commit of the submodule, whose content the diff does not show";
    bool is_link = S_ISLNK(change->after.mode);
    const struct hazard *hazard = find_hazard(change->path, is_link);
    if (!change->after.mode || hazard)
        return hazard && (change->after.mode || hazard->even_deleted) ? hazard->why : NULL;
    if (hazard_is_followed(checker->context->followed, change->path, is_link))
        return "your git hooks or settings, or a link from another hazard, lead here";
    enum content_answer answer = CONTENT_HARMLESS;
    if (makes_repository(checker, change))
        answer = CONTENT_GIT_HEAD;
    else if (strcasecmp(path_name(change->path), "HEAD") == 0)
        answer = check_content(checker, change, CONTENT_HEAD, CONTENT_GIT_HEAD);
    else if (is_package(change->path))
        answer = check_content(checker, change, CONTENT_PACKAGE, CONTENT_INSTALL_SCRIPT);
    else if (is_link)
        answer = check_content(checker, change, CONTENT_LINK, CONTENT_LEAVES_TREE);
    return content_hazards[answer];
}

void hazards_find(const struct hazard_context *context, const struct changes *list)
{
    AUTO_CLOSE int root = open_exactly(context->box->workspace, O_PATH | O_DIRECTORY);
    struct checker checker = { context, root, CHILD_INIT };
    for (struct change *at = list->items; at && at < list->items + list->count; at++)
        at->hazard = at->omission ? NULL : hazard_of_change(&checker, at);
    child_free(&checker.child);
}
