/* Edits a container's description on its way to runc. The engine never sees these changes, so they
 * reach neither an image nor the build cache. */
#include "box/containers/containers.h"
#include "box/system/system.h"
#include "lib/base/fd.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <stdio.h>
#include <sys/statvfs.h>

#define BUNDLE CONTAINER_TRUST "/ca-bundle.pem"
/* A limit of "unlimited" is too large for Jansson, so a number of the same length stands in. */
#define UNLIMITED "18446744073709551615"
#define UNLIMITED_STAND_IN "-8446744073709551615"

static const char *const variables[] = {
    "SSL_CERT_FILE=" BUNDLE,
    "CURL_CA_BUNDLE=" BUNDLE,
    "GIT_SSL_CAINFO=" BUNDLE,
    "REQUESTS_CA_BUNDLE=" BUNDLE,
    "NODE_EXTRA_CA_CERTS=" CONTAINER_TRUST "/ca.pem",
    "SYSTEM_WGETRC=" CONTAINER_TRUST "/wgetrc",
    "APT_CONFIG=" CONTAINER_TRUST "/apt.conf",
};

/* The list under KEY, which is made if it is missing. */
static json_t *list_at(json_t *object, const char *key)
{
    if (!json_is_array(json_object_get(object, key)))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

/* SETTING is NAME=VALUE, and only its name counts. */
static bool has_variable(const json_t *environment, const char *setting)
{
    for (size_t i = 0; i < json_array_size(environment); i++)
        if (strncmp(json_string_value(json_array_get(environment, i)) ?: "", setting,
                    strcspn(setting, "=") + 1) == 0)
            return true;
    return false;
}

static int add_variable(json_t *environment, const char *setting)
{
    return has_variable(environment, setting)
               ? 0
               : json_array_append_new(environment, json_string(setting));
}

static int edit_process(json_t *process)
{
    json_t *environment = list_at(process, "env");
    for (size_t i = 0; i < COUNT(variables); i++)
        TRY(add_variable(environment, variables[i]));
    if (!has_variable(environment, "JAVA_HOME="))
        return 0;
    return add_variable(environment,
                        "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=" CONTAINER_TRUST "/cacerts");
}

static int add_hook(json_t *hooks, const char *stage, const char *program, const char *action,
                    const char *subject)
{
    AUTO_FREE char *path = path_join(ENGINE_PROGRAMS, program);
    return json_array_append_new(
        list_at(hooks, stage),
        json_pack("{s:s, s:[s,s,s]}", "path", path, "args", program, action, subject));
}

/* PROGRAM is run with "add" at STAGE, and with "remove" when the container has stopped. */
static int add_hooks(json_t *container, const char *stage, const char *program, const char *subject)
{
    if (!json_is_object(json_object_get(container, "hooks")))
        json_object_set_new(container, "hooks", json_object());
    json_t *hooks = json_object_get(container, "hooks");
    TRY(add_hook(hooks, stage, program, "add", subject));
    return add_hook(hooks, "poststop", program, "remove", subject);
}

/* False also for a container that joins the pid namespace of another. */
static bool has_own_pids(const json_t *container)
{
    const json_t *namespaces = json_object_get(json_object_get(container, "linux"), "namespaces");
    for (size_t i = 0; i < json_array_size(namespaces); i++)
        if (text_equal(json_text_or_empty(json_array_get(namespaces, i), "type"), "pid"))
            return !json_text_at(json_array_get(namespaces, i), "path");
    return false;
}

/* runc remounts a bind mount with only the flags that it is given, and a vm has these locked. */
static int keep_mount_flags(json_t *mounts)
{
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        json_t *mount = json_array_get(mounts, i);
        struct statvfs source;
        if (!text_equal(json_text_or_empty(mount, "type"), "bind") ||
            statvfs(json_text_or_empty(mount, "source"), &source) < 0)
            continue;
        if (source.f_flag & ST_NOSUID)
            TRY(json_array_append_new(list_at(mount, "options"), json_string("nosuid")));
        if (source.f_flag & ST_NODEV)
            TRY(json_array_append_new(list_at(mount, "options"), json_string("nodev")));
    }
    return 0;
}

static int edit_container(json_t *container, const char *bundle, const char *exec_socket)
{
    const char *named = json_text_or_empty(json_object_get(container, "root"), "path");
    AUTO_FREE char *root = named[0] == '/' ? strdup(named) : path_join(bundle, named);
    TRY(edit_process(json_object_get(container, "process")));
    TRY(keep_mount_flags(json_object_get(container, "mounts")));
    TRY(add_hooks(container, "createRuntime", BUNDLES_HOOK, root));
    if (has_own_pids(container) && access(ENGINE_PROGRAMS "/" EXEC_HOOK, F_OK) == 0)
        TRY(add_hooks(container, "createContainer", EXEC_HOOK, exec_socket));
    return json_array_append_new(list_at(container, "mounts"),
                                 json_pack("{s:s, s:s, s:s, s:[s,s]}", "destination",
                                           CONTAINER_TRUST, "type", "bind", "source", ENGINE_TRUST,
                                           "options", "rbind", "ro"));
}

static void swap_number(struct buf *text, const char *from, const char *to)
{
    for (char *at = text->data; at && (at = strstr(at, from));)
        at = mempcpy(at, to, strlen(from));
}

static json_t *load(const char *path)
{
    AUTO_BUF struct buf text = { 0 };
    if (!path || file_read(AT_FDCWD, path, &text) < 0)
        return NULL;
    swap_number(&text, UNLIMITED, UNLIMITED_STAND_IN);
    return json_loads(buf_text(&text), 0, NULL);
}

static int save(const char *path, const json_t *value)
{
    AUTO_BUF struct buf text = { 0 };
    TRY(json_append_to(&text, value));
    swap_number(&text, UNLIMITED_STAND_IN, UNLIMITED);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    return fd < 0 ? last_errno() : fd_write_all(fd, text.data, text.len);
}

/* The last word of runc's is the container's id. */
static void name_exec_socket(char **argv, char path[PATH_MAX])
{
    while (argv[1])
        argv++;
    snprintf(path, PATH_MAX, ENGINE_FOLDER "/%s.sock", argv[0]);
}

static int create(const char *bundle, char **argv, struct error *err)
{
    char exec_socket[PATH_MAX];
    name_exec_socket(argv, exec_socket);
    AUTO_FREE char *path = path_join(bundle, "config.json");
    AUTO_JSON *container = load(path);
    if (!container || edit_container(container, bundle, exec_socket) < 0 ||
        save(path, container) < 0)
        return fail(err, -EIO, "cannot add the box's CA certificate to the bundle %s", bundle);
    return program_execute("runc", argv, err);
}

static int execute(const char *path, char **argv, struct error *err)
{
    AUTO_JSON *process = load(path);
    if (!process || edit_process(process) < 0 || save(path, process) < 0)
        return fail(err, -EIO, "cannot add the box's CA certificate to the process %s", path);
    char exec_socket[PATH_MAX];
    name_exec_socket(argv, exec_socket);
    AUTO_CLOSE int server = exec_needs_server() ? system_dial(exec_socket) : -1;
    return server < 0 ? program_execute("runc", argv, err)
                      : exec_through_server(server, process, argv, err);
}

/* The engine shows the last error in runc's log. */
int runtime_main(char **argv)
{
    char **bundle = option_value(argv, "--bundle"), **process = option_value(argv, "--process");
    char **log_path = option_value(argv, "--log");
    AUTO_CLOSE int log =
        log_path ? open(*log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644) : -1;
    struct error err;
    int result = bundle    ? create(*bundle, argv, &err)
                 : process ? execute(*process, argv, &err)
                           : program_execute("runc", argv, &err);
    if (result == 0)
        return EXIT_SUCCESS;
    AUTO_JSON *entry = json_pack("{s:s, s:o}", "level", "error", "msg", json_lossy(err.text));
    return json_dumpfd(entry, log, 0) == 0 ? EXIT_FAILURE : say_error(&err, EXIT_FAILURE);
}
