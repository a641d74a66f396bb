#include "host/diff/hazards.h"

#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fnmatch.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#define INSPECTED_MAX (4 * MIB)

struct hazard {
    const char *why;
    /* Each matches at any depth and in any letter case, along with all that is beneath it. */
    const char *names;
    bool even_deleted; /* since it may be what forbids something */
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

static const char runs_on_install[] = "a package manager runs its scripts when it installs";
static const char leaves_tree[] = "this link leads out of the workspace";
static const char bare_repository[] =
    "this can make its folder a bare repository, whose settings git would obey";

/* Gives whether NAMES matches the start of PATH, or, for a link, whether PATH is a start of it. */
static bool names_lead(const char *names, const char *path, bool is_link)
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
                    names_lead(names, rest, is_link))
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
    return is_link && is_package(path) ? runs_on_install : NULL;
}

static bool gains(const json_t *before, const json_t *after, const char *key)
{
    const json_t *value = json_object_get(after, key);
    return value && !json_equal(value, json_object_get(before, key));
}

const char *hazard_of_package(const struct buf *before, const struct buf *after)
{
    static const char *const scripts[] = {
        "preinstall",         "install",         "postinstall",       "prepublish",
        "preprepare",         "prepare",         "postprepare",       "dependencies",
        "pnpm:devPreinstall", "prepack",         "postpack",          "preuninstall",
        "uninstall",          "postuninstall",   "pre-install-cmd",   "post-install-cmd",
        "pre-update-cmd",     "post-update-cmd", "pre-autoload-dump", "post-autoload-dump",
    };
    static const char *const hooks[] = { "husky", "simple-git-hooks", "lint-staged", "pre-commit" };
    AUTO_JSON *old = json_loadb(buf_text(before), before->len, 0, NULL);
    AUTO_JSON *new = json_loadb(buf_text(after), after->len, JSON_REJECT_DUPLICATES, NULL);
    if (!new)
        return "a package manager may run its scripts, and it is not plain enough JSON to tell";
    for (size_t i = 0; i < COUNT(scripts); i++)
        if (gains(json_object_get(old, "scripts"), json_object_get(new, "scripts"), scripts[i]))
            return runs_on_install;
    for (size_t i = 0; i < COUNT(hooks); i++)
        if (gains(old, new, hooks[i]))
            return "git may run a hook that is named here";
    return NULL;
}

const char *hazard_of_link(const char *path, const char *target)
{
    size_t depth = 0;
    for (const char *rest = path; (rest = after_next(rest, '/'));)
        depth++;
    if (target[0] == '/')
        return leaves_tree;
    bool has_descended = false;
    for (const char *name = target; name; name = after_next(name, '/')) {
        size_t len = strcspn(name, "/");
        bool is_dots = len <= 2 && strspn(name, ".") >= len;
        if (name_is_git(name, len))
            return "this link leads into git's own files";
        /* After a name, which may itself be a link, there is no telling where ".." goes. */
        if (is_dots && len == 2 && (has_descended || depth-- == 0))
            return leaves_tree;
        has_descended |= !is_dots;
    }
    return NULL;
}

/* It may leave by way of a link that the user already has. */
static bool leaves_by_another(int root, const char *path, const char *target)
{
    AUTO_FREE char *folder = path_parent(path);
    /* The link's own folders may not exist yet, so its climb is taken off them as text. */
    for (const char *rest; folder && (rest = text_after(target, "../") ?: text_after(target, "./"));
         target = rest + strspn(rest, "/")) {
        if (target[1] == '.') {
            AUTO_FREE char *inner = folder;
            folder = path_parent(inner);
        }
    }
    AUTO_FREE char *whole = folder ? path_join(folder, target) : NULL;
    struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_BENEATH };
    AUTO_CLOSE int fd = whole ? (int)syscall(SYS_openat2, root, whole, &how, sizeof how) : -1;
    return !whole || (fd < 0 && errno == EXDEV);
}

static int load(const struct hazard_context *context, const struct version *version,
                struct buf *out)
{
    out->limit = INSPECTED_MAX;
    return version_has_content(version) ? context->load(context->source, version, out) : 0;
}

static const char *judge_link(const struct hazard_context *context, const struct change *change)
{
    AUTO_BUF struct buf target = { 0 };
    if (load(context, &change->after, &target) < 0)
        return leaves_tree;
    const char *why = hazard_of_link(change->path, buf_text(&target));
    return !why && leaves_by_another(context->root, change->path, buf_text(&target)) ? leaves_tree
                                                                                     : why;
}

static const char *judge_package(const struct hazard_context *context, const struct change *change)
{
    AUTO_BUF struct buf before = { 0 };
    AUTO_BUF struct buf after = { 0 };
    if (S_ISLNK(change->after.mode) || load(context, &change->before, &before) < 0 ||
        load(context, &change->after, &after) < 0)
        return runs_on_install;
    return hazard_of_package(&before, &after);
}

static bool has_head(const struct hazard_context *context, const char *path, const char *name)
{
    AUTO_FREE char *head = text_format("%.*sHEAD", (int)(name - path), path);
    const struct change *arriving = head ? changes_find(context->changes, head) : NULL;
    /* That the box deleted it counts for nothing: the deletion may be excluded. */
    if (!head || (arriving && arriving->after.mode))
        return true;
    AUTO_CLOSE int fd = open_beneath(context->root, head, O_PATH | O_NOFOLLOW);
    return fd >= 0;
}

/* Git takes any folder with a HEAD, refs and objects for a repository. */
static bool makes_repository(const struct hazard_context *context, const struct change *change)
{
    static const char *const parts[] = { "config", "config.worktree", "commondir", "hooks",
                                         "info",   "objects",         "refs" };
    for (const char *name = change->path; name; name = after_next(name, '/'))
        for (size_t i = 0; i < COUNT(parts); i++)
            if (fnmatch(parts[i], name, FNM_LEADING_DIR | FNM_CASEFOLD) == 0 &&
                has_head(context, change->path, name))
                return true;
    AUTO_BUF struct buf head = { 0 };
    return strcasecmp(path_name(change->path), "HEAD") == 0 &&
           (S_ISLNK(change->after.mode) || load(context, &change->after, &head) < 0 ||
            text_after(buf_text(&head), "ref:") ||
            strspn(buf_text(&head), "0123456789abcdefABCDEF") >= 40);
}

/* In any letter case, as the user's file system may have it. */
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

const char *hazard_of_change(const struct hazard_context *context, const struct change *change)
{
    if (change_is_gitlink(change))
        return "git checks out this commit of the submodule, whose content the diff does not show";
    bool is_link = S_ISLNK(change->after.mode);
    const struct hazard *hazard = find_hazard(change->path, is_link);
    if (!change->after.mode || hazard)
        return hazard && (change->after.mode || hazard->even_deleted) ? hazard->why : NULL;
    if (hazard_is_followed(context->followed, change->path, is_link))
        return "your git hooks or settings, or a link from another hazard, lead here";
    if (makes_repository(context, change))
        return bare_repository;
    if (is_package(change->path))
        return judge_package(context, change);
    return is_link ? judge_link(context, change) : NULL;
}
