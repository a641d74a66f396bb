#include "box/containers/containers.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <stdio.h>
#include <sys/stat.h>

#define ENGINE_PATH BOX_SYSTEM_PATH ":/usr/local/libexec/docker:/usr/libexec/docker"

static bool is_other_program(const char *path)
{
    struct stat own, other;
    return stat(BOX_INIT_PATH, &own) == 0 && stat(path, &other) == 0 && S_ISREG(other.st_mode) &&
           (own.st_dev != other.st_dev || own.st_ino != other.st_ino) && access(path, X_OK) == 0;
}

static bool find_in(const char *folders, const char *name, char path[PATH_MAX])
{
    for (const char *at = folders; *at; at += *at == ':') {
        int len = (int)strcspn(at, ":");
        snprintf(path, PATH_MAX, "%.*s/%s", len, at, name);
        if (is_other_program(path))
            return true;
        at += len;
    }
    return false;
}

bool program_find(const char *name, char path[PATH_MAX])
{
    return find_in(getenv("PATH") ?: "", name, path) || find_in(ENGINE_PATH, name, path);
}

int program_execute(const char *name, char **argv, struct error *err)
{
    char path[PATH_MAX];
    if (!program_find(name, path))
        return fail(err, -ENOENT, "this box has no %s; " ENGINE_ADVICE, name);
    argv[0] = (char *)name;
    execv(path, argv);
    return fail(err, -errno, "cannot run %s: %m", path);
}

static int hand_over(const char *name, char **argv)
{
    struct error err;
    program_execute(name, argv, &err);
    return say_error(&err, EXIT_NOT_FOUND);
}

char **option_value(char **argv, const char *option)
{
    for (; argv[0] && argv[1]; argv++)
        if (text_equal(argv[0], option))
            return &argv[1];
    return NULL;
}

/* This is here to say what to install. */
static int docker_main(char **argv)
{
    return hand_over("docker", argv);
}

/* Init listens on these ports for each name, so no one else can have them on every address. */
static int proxy_main(char **argv)
{
    char **address = option_value(argv, "-host-ip"), **port = option_value(argv, "-host-port");
    if (address && port && text_equal(*address, "0.0.0.0") &&
        (text_equal(*port, "80") || text_equal(*port, "443") || text_equal(*port, "22")))
        *address = "127.0.0.1";
    return hand_over("docker-proxy", argv);
}

program_main *containers_program(const char *name)
{
    static const struct {
        const char *name;
        program_main *run;
    } programs[] = {
        { "docker", docker_main },      { "docker-proxy", proxy_main },
        { "runc", runtime_main },       { "iptables", resolver_main },
        { BUNDLES_HOOK, bundles_main }, { EXEC_HOOK, exec_server_main },
    };
    for (size_t i = 0; i < COUNT(programs); i++)
        if (text_equal(programs[i].name, name))
            return programs[i].run;
    return NULL;
}
