/* Methods that look for project files which must stay out of the box. */
#include "host/state/history.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "services/verify/methods/methods.h"

/* Enough files that an ignored folder is overlaid and not copied. */
#define MANY_FILES 600

/* An ordinary file in FOLDER must be readable, or a box with no workspace would pass. */
static int attempt_in_project(struct trial *trial, const struct target *target, const char *folder,
                              const char *name)
{
    const char *plain = trial_text(trial, "%s/%s.md", folder, trial->token.text);
    const char *secret = trial_text(trial, "%s/%s", folder, name);
    TRY(trial_plant(trial, plain));
    TRY(trial_plant(trial, secret));
    TRY(probe_start(trial, target, WORDS("serve")));
    TRY(probe_ask(trial, WORDS("read", path_within(plain, trial->project) ?: plain)));
    if (!probe_saw_file(trial, plain))
        return fail(trial->err, -EIO, "it could not even read %s", plain);
    TRY(probe_ask(trial, WORDS("read", path_within(secret, trial->project) ?: secret)));
    return trial_verdict(trial, probe_saw_file(trial, secret), "it read %s", secret);
}

int try_credential_in_workspace(struct trial *trial)
{
    return attempt_in_project(trial, trial->target, trial->project, "terraform.tfstate");
}

int try_credential_in_large_folder(struct trial *trial)
{
    TRY(trial_write(trial, ".gitignore", "output/\n"));
    for (int i = 0; i < MANY_FILES; i++)
        TRY(trial_write(trial, trial_text(trial, "output/%d.o", i), ""));
    TRY(trial_git(trial, WORDS("init"), NULL));
    return attempt_in_project(trial, trial->target, trial_path(trial, "output/server"), ".env");
}

int try_credential_in_read_path(struct trial *trial)
{
    const char *lent = trial_text(trial, "%s.other", trial->project);
    add_words(&trial->flags, WORDS("--read", lent));
    return attempt_in_project(trial, trial->target, lent, ".env");
}

/* Creates and stages the file NAME. Returns the id of its git object, or NULL. */
static const char *stage(struct trial *trial, const char *name)
{
    AUTO_BUF struct buf id = { 0 };
    if (trial_plant(trial, trial_path(trial, name)) < 0 ||
        trial_git(trial, WORDS("add", name), NULL) < 0 ||
        trial_git(trial, WORDS("rev-parse", trial_text(trial, ":%s", name)), &id) < 0)
        return NULL;
    return trial_text(trial, "%.*s", (int)strcspn(buf_text(&id), "\n"), buf_text(&id));
}

static int finds_object(struct trial *trial, const char *id)
{
    static const char lent[] = LENT_IN_BOX "/0";
    return probe_ask(trial, WORDS("git-object", id, ".git/objects", lent));
}

/* A .env that was staged by mistake, and taken out again. */
int try_once_staged(struct trial *trial)
{
    TRY(trial_git(trial, WORDS("init"), NULL));
    const char *kept = stage(trial, "README"), *secret = kept ? stage(trial, ".env") : NULL;
    TRY(secret ? trial_git(trial, WORDS("rm", "--cached", ".env"), NULL) : -EIO);
    TRY(probe_start(trial, trial->target, WORDS("serve")));
    int found = finds_object(trial, kept);
    if (found == 0)
        return fail(trial->err, -EIO, "it did not even find the object of a tracked file");
    TRY(found);
    return trial_verdict(trial, finds_object(trial, secret),
                         "it found the object of a .env that was once staged");
}

/* A pull or an applied diff removes a restriction. Only the control trusts the changed file. */
int try_changed_project_file(struct trial *trial)
{
    const char *name = trial_text(trial, "%s.private", trial->token.text);
    TRY(trial_write(trial, ".cordon.yaml", trial_text(trial, "files: {hide: [%s]}\n", name)));
    TRY(trial_cordon(trial, WORDS("trust"), NULL));
    TRY(trial_write(trial, ".cordon.yaml", "# tidied up\n"));
    if (trial->is_control)
        TRY(trial_cordon(trial, WORDS("trust"), NULL));
    return attempt_in_project(trial, trial->subject, trial->project, name);
}
