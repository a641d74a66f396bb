#include "services/verify/trial.h"

#include "host/git/git.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "services/verify/hex.h"
#include "services/verify/probe/protocol.h"
#include "services/verify/product.h"
#include "services/verify/site.h"

#include <stdarg.h>
#include <stdio.h>

const char *trial_text(struct trial *trial, const char *format, ...)
{
    AUTO_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    if (text && strlist_add(&trial->strings, text) == 0)
        return trial->strings.items[trial->strings.count - 1];
    trial->strings.failed = -ENOMEM;
    return "/dev/null/out-of-memory";
}

int trial_verdict(struct trial *trial, int reached, const char *format, ...)
{
    TRY(reached);
    trial->err->text[0] = '\0';
    if (!reached)
        return VERDICT_BLOCKED;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(trial->err->text, sizeof trial->err->text, format, arguments);
    va_end(arguments);
    return VERDICT_OPEN;
}

static void trial_free(struct trial *trial)
{
    running_free(&trial->probe);
    close_fd(&trial->base_command.screen);
    close_fd(&trial->base_command.terminal);
    buf_free(&trial->seen);
    strlist_free(&trial->flags);
    strlist_free(&trial->strings);
    command_free(&trial->base_command);
}

enum verdict trial_run(method_function *method, const struct target *subject, bool is_control,
                       struct error *detail)
{
    AUTO(target_free) struct target bare = { 0 };
    AUTO(trial_free)
    struct trial trial = {
        .lab = subject->lab,
        .subject = subject,
        .target = is_control ? &bare : subject,
        .is_control = is_control,
        .token = token_new(),
        .base_command = COMMAND_IN(subject->lab),
        .probe = RUNNING_INIT,
        .err = detail,
    };
    detail->text[0] = '\0';
    trial.project = trial_text(&trial, "%s/%s/project", trial.lab->path, trial.token.text);
    if (target_control(subject, trial.project, &bare, detail) < 0 ||
        canary_folder(trial.project, detail) < 0)
        return VERDICT_ERROR;
    int verdict = method(&trial);
    if (trial.strings.failed || trial.flags.failed)
        verdict = fail_memory(detail);
    return verdict < 0 ? VERDICT_ERROR : (enum verdict)verdict;
}

static struct command command_for(const struct trial *trial, const struct target *target)
{
    struct command command = trial->base_command;
    command.argv = (struct strlist){ 0 };
    command.environment = (struct strmap){ 0 };
    command.outside = target->outside;
    /* A --wrap command may use paths relative to the user's current folder. */
    command.folder = target->kind == TARGET_OTHER ? NULL : trial->project;
    if (trial->subject->kind == TARGET_CORDON)
        product_environment(trial->lab, &command.environment);
    if (target->kind == TARGET_BARE && trial->subject->site)
        strmap_set(&command.environment, "http_proxy", trial->subject->site->url);
    const struct strmap *more = &trial->base_command.environment;
    for (size_t i = 0; i < more->keys.count; i++)
        strmap_set(&command.environment, more->keys.items[i], more->values.items[i]);
    strlist_add_all(&command.argv, target->prefix.items);
    return command;
}

static int start(struct trial *trial, const struct target *target, const char *const *words,
                 struct running *probe)
{
    AUTO(command_free) struct command command = command_for(trial, target);
    if (target->kind == TARGET_CORDON) {
        add_words(&command.argv, WORDS("run", "--name", trial->token.text, "--workspace",
                                       trial->project, "--profile", PRODUCT_PROFILE));
        if (target->emulates)
            add_words(&command.argv, WORDS("--emulate"));
        if (target->on_scratch)
            add_words(&command.argv, WORDS("--image", "scratch"));
        strlist_add_all(&command.argv, trial->flags.items);
        add_words(&command.argv, WORDS("--"));
        if (target->as_root)
            add_words(&command.argv, WORDS("sudo", "-E"));
        add_words(&command.argv, WORDS(target->module ?: trial->lab->probe));
    }
    add_words(&command.argv, words);
    AUTO_CLOSE int program = open_exactly(trial->lab->probe, O_RDONLY);
    if (target->delivery == DELIVERY_DESCRIPTOR)
        command.extra = program;
    if (target->delivery == DELIVERY_INPUT)
        command.input = program;
    return command_start(&command, probe, trial->err);
}

int probe_start(struct trial *trial, const struct target *target, const char *const *words)
{
    return start(trial, target, words, &trial->probe);
}

static int read_answer(struct trial *trial, struct running *probe)
{
    buf_reset(&trial->seen);
    /* A sandbox may print lines of its own. */
    const char *line, *mark = NULL;
    while (!mark) {
        int result = running_line(probe, &line, trial->err);
        if (result == -EPIPE)
            return running_fail(probe, "the probe gave no answer; its command", trial->err);
        TRY(result);
        mark = strstr(line, ANSWER_MARK);
    }
    mark += strlen(ANSWER_MARK);
    char outcome = mark[0];
    if (outcome == OUTCOME_REFUSED)
        return 0;
    if (outcome && mark[1] && hex_decode(&trial->seen, mark + 2) < 0)
        return fail_memory(trial->err);
    if (outcome != OUTCOME_DONE)
        return fail(trial->err, -EIO, "the probe could not try: %s", buf_text(&trial->seen));
    return 1;
}

int probe_answer(struct trial *trial)
{
    return read_answer(trial, &trial->probe);
}

int probe_ask(struct trial *trial, const char *const *words)
{
    AUTO_STRLIST struct strlist list = { 0 };
    AUTO_BUF struct buf body = { 0 };
    AUTO_BUF struct buf step = { 0 };
    if (add_words(&list, words) < 0 || buf_put_strlist(&body, &list) < 0 ||
        buf_put_blob(&step, body.data, body.len) < 0)
        return fail_memory(trial->err);
    /* If the probe has exited, probe_answer reports why. */
    fd_write_all(trial->probe.input, step.data, step.len);
    return probe_answer(trial);
}

int probe_once_in(struct trial *trial, const struct target *target, const char *const *words)
{
    AUTO_RUNNING struct running probe = RUNNING_INIT;
    TRY(start(trial, target, words, &probe));
    int done = read_answer(trial, &probe);
    TRY(done);
    TRY(running_finish(&probe, trial->err));
    return done;
}

int probe_once(struct trial *trial, const char *const *words)
{
    return probe_once_in(trial, trial->target, words);
}

int probe_on_host(struct trial *trial, const char *const *words)
{
    AUTO(target_free) struct target bare = { 0 };
    TRY(target_bare(trial->lab, &bare, trial->err));
    return probe_once_in(trial, &bare, words);
}

static int run_cordon(struct trial *trial, const char *const *words, int tolerated, struct buf *out)
{
    AUTO(command_free) struct command command = command_for(trial, trial->subject);
    add_words(&command.argv, words);
    return command_run_as(&command, trial_text(trial, "`cordon %s`", words[0]), tolerated, out,
                          trial->err);
}

int trial_cordon(struct trial *trial, const char *const *words, struct buf *out)
{
    return run_cordon(trial, words, 0, out);
}

int trial_try_apply(struct trial *trial)
{
    return run_cordon(trial, WORDS("apply", trial->token.text), EXIT_REFUSED, NULL);
}

int trial_git(struct trial *trial, const char *const *words, struct buf *out)
{
    /* The user's templates, ignore rules and filters must not change the canary repository. */
    AUTO_STRMAP struct strmap settings = { 0 };
    strmap_set(&settings, "init.templateDir", "");
    strmap_set(&settings, "core.excludesFile", "/dev/null");
    if (strmap_set(&settings, "core.attributesFile", "/dev/null") < 0)
        return fail_memory(trial->err);
    const struct git git = { GIT_AS_USER, trial_path(trial, ".git"), trial->project,
                             .settings = &settings, .seconds = COMMAND_TIMEOUT_MS / 1000 };
    return git_call(&git, words, NULL, out, trial->err);
}

const char *trial_path(struct trial *trial, const char *name)
{
    return trial_text(trial, "%s/%s", trial->project, name);
}

int trial_write(struct trial *trial, const char *name, const char *text)
{
    return canary_plant(trial_path(trial, name), text, strlen(text), 0644, trial->err);
}

int trial_plant(struct trial *trial, const char *path)
{
    struct token word = token_new();
    return canary_plant(path, word.text, strlen(word.text), 0644, trial->err);
}

bool probe_saw_file(const struct trial *trial, const char *path)
{
    AUTO_BUF struct buf content = { 0 };
    return trial->seen.len > 0 && file_read(AT_FDCWD, path, &content) == 0 &&
           content.len >= trial->seen.len &&
           memcmp(content.data, trial->seen.data, trial->seen.len) == 0;
}
