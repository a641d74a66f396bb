#include "lib/base/options.h"

#include "lib/base/json.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <stdio.h>
#include <stdio_ext.h>

const struct option_spec json_option[] = { { "json", OPTION_FLAG, 0, NULL, "print JSON" }, { 0 } };

struct match {
    const struct option_spec *spec;
    void *field;
};

static bool asks_for_help(const char *word)
{
    return text_equal(word, "--help") || text_equal(word, "-h");
}

static bool wants_json;

/* For a command line that was refused before all of it was read. */
static void look_for_json(char *const *words)
{
    for (; *words && !text_equal(*words, "--"); words++)
        wants_json |= text_equal(*words, "--json");
}

static const char *kind_of(int code, int exit_code)
{
    static const struct {
        int code;
        const char *kind;
    } kinds[] = {
        { -ENOENT, "not_found" },    { -EEXIST, "conflict" }, { -ESTALE, "changed" },
        { -EPERM, "refused" },       { -EACCES, "refused" },  { -ENOTEMPTY, "unapplied_work" },
        { -EBUSY, "busy" },          { -E2BIG, "limit" },     { -ENOSPC, "no_space" },
        { -EDQUOT, "no_space" },     { -EINVAL, "invalid" },  { -EBADMSG, "damaged" },
        { -ENOTSUP, "unsupported" },
    };
    for (size_t i = 0; i < COUNT(kinds) && exit_code != EXIT_USAGE; i++)
        if (kinds[i].code == code)
            return kinds[i].kind;
    return exit_code == EXIT_USAGE ? "usage" : "failed";
}

static json_t *error_report(int exit_code)
{
    int code;
    const char *message = say_last(&code);
    if (exit_code == 0 || !message[0])
        return NULL;
    return json_pack("{s:{s:s, s:o}}", "error", "kind", kind_of(code, exit_code), "message",
                     json_lossy(message));
}

static void print_json_error(int exit_code)
{
    /* Standard output has no buffer until its first write, so size 0 means nothing printed. */
    AUTO_JSON *report = wants_json && __fbufsize(stdout) == 0 ? error_report(exit_code) : NULL;
    if (report)
        json_print(report, NULL);
    clearerr(stdout);
}

void verbs_write_error(int fd, int exit_code)
{
    AUTO_JSON *report = error_report(exit_code);
    if (report)
        json_dumpfd(report, fd, JSON_COMPACT);
}

/* Every verb of every program ends here, so none has to check each of its writes. A verb that
 * failed has already printed its reason. */
static int finish_output(int exit_code)
{
    int failure = fflush(stdout) != 0 ? errno : 0;
    if (!ferror(stdout)) {
        print_json_error(exit_code);
        return exit_code;
    }
    if (exit_code == 0)
        say("cannot write to standard output%s%s", failure ? ": " : "",
            failure ? strerror(failure) : "");
    return EXIT_CORDON_FAILED;
}

static void print_help(const struct usage *usage)
{
    printf("Usage: %s\n\n%s\n", usage->synopsis, usage->summary);
    if (usage->groups[0].options)
        printf("\nOptions:\n");
    for (size_t g = 0; g < COUNT(usage->groups) && usage->groups[g].options; g++) {
        for (const struct option_spec *spec = usage->groups[g].options; spec->name; spec++) {
            char letter[] = { '-', spec->letter, ',', ' ', '\0' }, form[64];
            snprintf(form, sizeof form, "%s--%s %s", spec->letter ? letter : "", spec->name,
                     spec->placeholder ? spec->placeholder : "");
            printf("  %-28s %s\n", form, spec->help);
        }
    }
}

static int find_option(const struct usage *usage, const char *word, struct match *match,
                       struct error *err)
{
    char typed[64];
    snprintf(typed, sizeof typed, "%.*s", (int)strcspn(word, "="), word);
    struct suggestion suggestion = { .typed = typed + strspn(typed, "-") };
    for (size_t g = 0; g < COUNT(usage->groups) && usage->groups[g].options; g++) {
        for (const struct option_spec *spec = usage->groups[g].options; spec->name; spec++) {
            bool as_long = typed[1] == '-' && text_equal(typed + 2, spec->name);
            if (as_long || (spec->letter && typed[1] == spec->letter && !typed[2])) {
                *match = (struct match){ spec, (char *)usage->groups[g].fields + spec->offset };
                return 0;
            }
            suggestion_consider(&suggestion, spec->name);
        }
    }
    if (suggestion.best)
        return fail(err, -EINVAL, "unknown option %s; did you mean --%s?", typed, suggestion.best);
    return fail(err, -EINVAL, "unknown option %s; --help lists the options", typed);
}

static int store_value(const struct match *match, const char *value)
{
    if (match->spec->kind == OPTION_LIST)
        return strlist_add(match->field, value);
    if (match->spec->kind == OPTION_TAGGED)
        return strlist_addf(match->field, "%s=%s", match->spec->name, value);
    *(const char **)match->field = value;
    return 0;
}

/* Gives the number of words that it used. */
static int take_option(const struct usage *usage, char *const *words, struct error *err)
{
    struct match match;
    TRY(find_option(usage, words[0], &match, err));
    const char *equals = strchr(words[0], '=');
    if (match.spec->kind == OPTION_FLAG) {
        *(bool *)match.field = true;
        return equals ? fail(err, -EINVAL, "--%s takes no value", match.spec->name) : 1;
    }
    if (!equals && !words[1])
        return fail(err, -EINVAL, "--%s needs a value: --%s %s", match.spec->name, match.spec->name,
                    match.spec->placeholder);
    if (store_value(&match, equals ? equals + 1 : words[1]) < 0)
        return fail_memory(err);
    return equals ? 1 : 2;
}

static int check_operands(const struct usage *usage, const struct strlist *operands,
                          struct error *err)
{
    if (operands->failed)
        return fail_memory(err);
    if (operands->count < usage->min_operands)
        return fail(err, -EINVAL, "an argument is missing; usage: %s", usage->synopsis);
    if (operands->count > usage->max_operands)
        return fail(err, -EINVAL, "too many arguments; usage: %s", usage->synopsis);
    return 0;
}

int options_parse(const struct usage *usage, char *const *argv, struct strlist *operands,
                  struct error *err)
{
    bool options_ended = false;
    for (char *const *word = argv + 1; *word;) {
        int used = 1;
        if (options_ended || (*word)[0] != '-' || !(*word)[1]) {
            strlist_add(operands, *word);
            options_ended |= operands->count == usage->command_at;
        } else if (text_equal(*word, "--") && usage->paths) {
            return strlist_add_all(usage->paths, word + 1) < 0
                       ? fail_memory(err)
                       : check_operands(usage, operands, err);
        } else if (text_equal(*word, "--")) {
            options_ended = true;
        } else if (asks_for_help(*word)) {
            print_help(usage);
            exit(finish_output(0));
        } else {
            used = take_option(usage, word, err);
            wants_json |= text_equal(*word, "--json");
            if (used < 0 && !usage->command_at)
                look_for_json(word);
            TRY(used);
        }
        word += used;
    }
    return check_operands(usage, operands, err);
}

static void list_verbs(FILE *out, const char *prefix, const struct verb *verbs)
{
    fprintf(out, "Usage: %s COMMAND [ARG...]\n", prefix);
    for (const struct verb *verb = verbs; verb->name; verb++) {
        if (verb->heading || verb == verbs)
            fprintf(out, "\n%s:\n", verb->heading ?: "Commands");
        fprintf(out, "  %-12s %s\n", verb->name, verb->summary);
    }
    fprintf(out, "\n`%s COMMAND --help` describes one.\n", prefix);
}

int verbs_dispatch(const char *prefix, const struct verb *verbs, char **argv)
{
    /* `help VERB` is `VERB --help`. */
    if (argv[1] && text_equal(argv[1], "help") && argv[2]) {
        argv[1] = argv[2];
        argv[2] = (char *)"--help";
    }
    if (!argv[1] || asks_for_help(argv[1]) || text_equal(argv[1], "help")) {
        list_verbs(argv[1] ? stdout : stderr, prefix, verbs);
        return argv[1] ? finish_output(0) : EXIT_USAGE;
    }
    struct suggestion suggestion = { .typed = argv[1] };
    for (const struct verb *verb = verbs; verb->name; verb++) {
        if (text_equal(verb->name, argv[1]))
            return finish_output(verb->run(argv + 1));
        suggestion_consider(&suggestion, verb->name);
    }
    if (suggestion.best)
        say("unknown command '%s'; did you mean `%s %s`?", argv[1], prefix, suggestion.best);
    else
        say("unknown command '%s'; `%s --help` lists the commands", argv[1], prefix);
    look_for_json(argv + 1);
    return finish_output(EXIT_USAGE);
}
