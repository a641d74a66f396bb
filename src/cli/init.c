/* `cordon init`: writing a first policy for a project. */
#include "cli/init_devcontainer.h"
#include "cli/init_go.h"
#include "cli/policy_scope.h"
#include "cli/verbs.h"
#include "host/config/trust.h"
#include "lib/base/fd.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#define PLAIN_IN_YAML "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+@-"

static const struct ecosystem {
    const char *profile;
    const char *markers[7];    /* files in the project */
    const char *toolchains[5]; /* folders and programs in the user's home */
} ecosystems[] = {
    { "npm", { "package.json" }, { ".nvm", ".volta" } },
    { "pypi",
      { "pyproject.toml", "requirements.txt", "setup.py", "Pipfile", "uv.lock", ".venv" },
      { ".pyenv", ".local/bin/uv", ".local/bin/uvx", ".local/share/uv/python" } },
    { "cargo", { "Cargo.toml" }, { ".rustup", ".cargo/bin" } },
    { "go", { "go.mod", "go.work" }, { "sdk" } },
    { "maven", { "pom.xml" }, { ".sdkman/candidates" } },
    { "gradle",
      { "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts" },
      { ".sdkman/candidates" } },
    { "conda", { "environment.yml", "environment.yaml" } },
    { "github", { ".gitmodules", ".github" } },
};

struct findings {
    struct strlist profiles;
    struct buf profile_lines;
    struct strlist lent; /* absolute paths */
    struct buf read_lines;
    struct buf rule_lines;
    struct buf system_lines;
};

static void findings_free(struct findings *findings)
{
    strlist_free(&findings->profiles);
    strlist_free(&findings->lent);
    buf_free(&findings->profile_lines);
    buf_free(&findings->read_lines);
    buf_free(&findings->rule_lines);
    buf_free(&findings->system_lines);
}

static bool exists(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    return path && access(path, F_OK) == 0;
}

/* Lists the absolute PATH, unless an earlier path covers it. */
static void lend(const struct call *call, const char *path, struct findings *findings)
{
    if (paths_cover(&findings->lent, path))
        return;
    const char *in_home = path_within(path, call->state.home);
    strlist_add(&findings->lent, path);
    buf_printf(&findings->read_lines, "    - %s%s\n", in_home ? "~/" : "", in_home ?: path);
}

/* A virtual environment links to its interpreter, PREFIX/bin/python3.N, which uv, conda or mise may
 * keep anywhere. The project controls that link, so only an installation of Python is listed. */
static void look_for_interpreter(const char *link, const struct call *call,
                                 struct findings *findings)
{
    AUTO_FREE char *program = file_resolve(call->workspace, link);
    AUTO_FREE char *programs = program ? path_parent(program) : NULL;
    AUTO_FREE char *prefix = programs ? path_parent(programs) : NULL;
    AUTO_FREE char *library = prefix ? text_format("lib/%s/os.py", path_name(program)) : NULL;
    if (library && exists(prefix, library) && !prefix[strspn(prefix, PLAIN_IN_YAML)] &&
        !path_within(prefix, "/usr") && !path_within(prefix, call->workspace) &&
        !path_within(call->state.path, prefix))
        lend(call, prefix, findings);
}

static void look_for(const struct ecosystem *ecosystem, const struct call *call,
                     struct findings *findings)
{
    const char *const *marker = ecosystem->markers;
    while (*marker && !exists(call->workspace, *marker))
        marker++;
    if (!*marker)
        return;
    strlist_add(&findings->profiles, ecosystem->profile);
    buf_printf(&findings->profile_lines, "  - %s  # found %s\n", ecosystem->profile, *marker);
    for (const char *const *folder = ecosystem->toolchains; *folder; folder++) {
        AUTO_FREE char *path = path_join(call->state.home, *folder);
        if (exists(call->state.home, *folder) && path)
            lend(call, path, findings);
    }
}

static int compose(const struct findings *findings, struct buf *out)
{
    TRY(findings->profiles.failed | findings->profile_lines.failed | findings->read_lines.failed);
    return buf_printf(
        out,
        "# What a box may do in this project. It is ignored until `cordon trust` pins it, and "
        "again\n"
        "# after every change. `cordon policy show` prints the result.\n"
        "version: 1\n"
        "\n"
        "# Registries to download from; publishing is refused. The agent is chosen on the command\n"
        "# line: cordon run --profile claude\n"
        "extends:\n%s"
        "\n%s"
        "files:\n"
        "  # Lent read-only, at the same path.\n"
        "  read:\n%s"
        "  # Not copied into the box. Untracked .env and .env.* files never are, unless shown.\n"
        "  # hide: [\"secrets/**\"]\n"
        "  # show: [.env.test]\n"
        "\n"
        "network:\n"
        "  # What no rule lists is refused. With ask, you are asked in `cordon watch`.\n"
        "  unlisted: deny\n"
        "  rules:\n"
        "    # - {host: docs.example.com, methods: [GET]}\n%s"
        "\n"
        "# limits: {time: 2h, disk: 20G, tokens: 2M}\n",
        findings->profile_lines.len ? findings->profile_lines.data : "  # - npm\n",
        buf_text(&findings->system_lines),
        findings->read_lines.len ? findings->read_lines.data : "    # - ~/.nvm\n",
        buf_text(&findings->rule_lines));
}

static int write_new(const char *path, const struct buf *text, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0 && errno == EEXIST)
        return fail(err, -EEXIST, "%s is there already; edit it, or remove it to start again",
                    path);
    int result = fd < 0 ? last_errno() : fd_write_all(fd, text->data, text->len);
    if (result < 0 && fd >= 0)
        unlink(path);
    return result < 0 ? fail(err, result, "cannot write %s: %m", path) : 0;
}

static int start_policy(struct call *call, struct error *err)
{
    AUTO(findings_free) struct findings findings = { 0 };
    for (size_t i = 0; i < COUNT(ecosystems); i++)
        look_for(&ecosystems[i], call, &findings);
    look_for_interpreter(".venv/bin/python", call, &findings);
    look_for_interpreter("venv/bin/python", call, &findings);
    AUTO_BUF struct buf text = { 0 };
    AUTO_FREE char *path = path_join(call->workspace, PROJECT_POLICY);
    if (!path || go_rules_write(call->workspace, &findings.rule_lines) < 0 ||
        devcontainer_write_system(call->workspace, &findings.system_lines) < 0 ||
        compose(&findings, &text) < 0)
        return fail_memory(err);
    TRY(write_new(path, &text, err));
    say("wrote %s; read it, then run `cordon trust`", path);
    AUTO_JSON *report = json_pack("{so so}", "file", json_lossy(path), "profiles",
                                  json_from_strlist(&findings.profiles));
    return call->json ? json_print(report, err) : 0;
}

int verb_init(char **argv)
{
    struct call call = { start_policy, NEEDS_WORKSPACE };
    const struct usage usage = {
        .synopsis = "cordon init",
        .summary = "Write a commented " PROJECT_POLICY " for what the project holds.",
        .groups = { { policy_scope_options, &call } },
    };
    return call_perform(&call, &usage, argv);
}
