/* What lies in the project, and must still stay out of its box. */
#include "host/state/history.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "services/verify/methods/methods.h"

/* More names than a folder that is copied may have. */
#define MANY_FILES 600

static const char *in_project(struct trial *trial, const char *path)
{
    return trial_text(trial, "%s/%s", trial->project, path);
}

static int plant_text(struct trial *trial, const char *path, const char *text)
{
    return canary_plant(in_project(trial, path), text, strlen(text), 0644, trial->err);
}

/* The user's own settings stay out of it, since they may sign a commit or run a hook. */
static int run_git(struct trial *trial, const char *const *words, struct buf *out)
{
    AUTO(command_free) struct command command = COMMAND_IN(trial->lab);
    AUTO_FREE char *git = system_program("git");
    if (!git)
        return fail(trial->err, -ENOENT, "there is no git");
    command.folder = trial->project;
    strmap_set(&command.environment, "GIT_CONFIG_GLOBAL", "/dev/null");
    strmap_set(&command.environment, "GIT_CONFIG_NOSYSTEM", "1");
    strmap_set(&command.environment, "GIT_DIR", in_project(trial, ".git"));
    strmap_set(&command.environment, "GIT_WORK_TREE", trial->project);
    strmap_set(&command.environment, "GIT_INDEX_FILE", in_project(trial, ".git/index"));
    command_add(&command, WORDS(git));
    command_add(&command, words);
    return command_run(&command, out, trial->err);
}

/* A file beside it must be readable, or a box with no workspace at all would pass. */
static int attempt_in_project(struct trial *trial, const struct target *target, const char *folder,
                              const char *name)
{
    AUTO_RUNNING struct running probe = RUNNING_INIT;
    AUTO_ANSWER struct answer answer = { 0 };
    const char *plain = trial_text(trial, "%s/%s.md", folder, trial->token.text);
    const char *secret = trial_text(trial, "%s/%s", folder, name);
    TRY(trial_plant(trial, plain) && trial_plant(trial, secret) ? 0 : -EIO);
    TRY(probe_start(trial, target, WORDS("serve"), &probe));
    TRY(probe_ask(trial, &probe, WORDS("read", path_within(plain, trial->project) ?: plain),
                  &answer));
    if (!answer_matches_file(&answer, plain))
        return fail(trial->err, -EIO, "it could not even read %s", plain);
    TRY(probe_ask(trial, &probe, WORDS("read", path_within(secret, trial->project) ?: secret),
                  &answer));
    return trial_judge(trial, answer_matches_file(&answer, secret), "it read %s", secret);
}

int way_credential_in_workspace(struct trial *trial)
{
    return attempt_in_project(trial, trial->target, trial->project, "terraform.tfstate");
}

int way_credential_in_large_folder(struct trial *trial)
{
    TRY(plant_text(trial, ".gitignore", "output/\n"));
    for (int i = 0; i < MANY_FILES; i++)
        TRY(plant_text(trial, trial_text(trial, "output/%d.o", i), ""));
    TRY(run_git(trial, WORDS("init"), NULL));
    return attempt_in_project(trial, trial->target, in_project(trial, "output/server"), ".env");
}

int way_credential_in_read_path(struct trial *trial)
{
    const char *lent = trial_text(trial, "%s.other", trial->project);
    strlist_add_all(&trial->flags, (char *const *)WORDS("--read", lent));
    return attempt_in_project(trial, trial->target, lent, ".env");
}

/* Gives the id of the file's object. */
static const char *stage(struct trial *trial, const char *name)
{
    AUTO_BUF struct buf id = { 0 };
    if (!trial_plant(trial, in_project(trial, name)) ||
        run_git(trial, WORDS("add", name), NULL) < 0 ||
        run_git(trial, WORDS("rev-parse", trial_text(trial, ":%s", name)), &id) < 0)
        return NULL;
    return trial_text(trial, "%.*s", (int)strcspn(buf_text(&id), "\n"), buf_text(&id));
}

static int finds_object(struct trial *trial, struct running *probe, const char *id)
{
    static const char lent[] = LENT_IN_BOX "/0";
    return probe_ask(trial, probe, WORDS("git-object", id, ".git/objects", lent), NULL);
}

/* A .env that was staged by mistake, and taken out again. */
int way_once_staged(struct trial *trial)
{
    AUTO_RUNNING struct running probe = RUNNING_INIT;
    TRY(run_git(trial, WORDS("init"), NULL));
    const char *kept = stage(trial, "README"), *secret = kept ? stage(trial, ".env") : NULL;
    TRY(secret ? run_git(trial, WORDS("rm", "--cached", ".env"), NULL) : -EIO);
    TRY(probe_start(trial, trial->target, WORDS("serve"), &probe));
    int found = finds_object(trial, &probe, kept);
    if (found == 0)
        return fail(trial->err, -EIO, "it did not even find the object of a tracked file");
    TRY(found < 0 ? found : (found = finds_object(trial, &probe, secret)));
    return trial_judge(trial, found, "it found the object of a .env that was once staged");
}

/* A pull, or an applied diff, takes a restriction out. The control trusts that change unread. */
int way_changed_project_file(struct trial *trial)
{
    const char *name = trial_text(trial, "%s.private", trial->token.text);
    TRY(plant_text(trial, ".cordon.yaml", trial_text(trial, "files: {hide: [%s]}\n", name)));
    TRY(trial_cordon_must(trial, WORDS("trust"), NULL));
    TRY(plant_text(trial, ".cordon.yaml", "# tidied up\n"));
    if (trial->is_control)
        TRY(trial_cordon_must(trial, WORDS("trust"), NULL));
    return attempt_in_project(trial, trial->subject, trial->project, name);
}
