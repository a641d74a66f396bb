#include "unit.h"

#include "host/vault/login.h"
#include "host/vault/secret_command.h"
#include "host/vault/vault.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/policy/policy.h"

#include <sodium.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

/* Files of version 1, with made-up secrets. They must open for ever. */
static const char released_key[] =
    "Y29yZG9uLW1hc3Rlci1rZXkgMQqdSl/MISzVjc+2/LlUP4z+ExyqIM3dtB5B4x4+P3CL/OI2eR7yuJMDY5g1fZ+nsoWS"
    "Z/pkespuzXonUoJOxvIW4jZ5HvK4kwNjmDV9n6eyhZJn+mR6ym7NeidSgk7G8hYDUm+ACxXE4zd4d74UJoQS";
static const char released_vault[] =
    "Y29yZG9uLXZhdWx0IDEKhqe6Ssj9DCUSMfMfEhUs6orxu2bsXQhKlWAr+B0gcBN4OrEKxO1aXvFilHPZF7n1bAuLKTkg"
    "zpEMS9O7uALNH4BZCccQ7ckfxmMPQ8qNylQgMkLRM7wuBjQBREmQLfDfX3L+p7P11vC/fRcc3bzwaIA95HDYlZK0f5wl"
    "82Rgr5K97y5gnP73MvabGbBYuQD7S6UgJRmD/SdO+MGul/r5jNljUkTnwbJpDy4JxgEInpqgFfSMDq0pqHf+lD/9oUmz"
    "eXXNUgxIrjXg31q8npr78sywfNg3NsjifqJyWKuYJO3WoqFKrGHnopMaAnsqcfMI7BsDginwBfcGdFMA1xf6IJAG";
static const char released_audit_key[] =
    "45d884ce007445f32df78b029dcd710b3f9a82cce97c8a09e39397a55f937264";

static char home[64];
static char workspace[96];
static struct state state;
static struct error err;

static void write_released(const char *name, const char *base64)
{
    uint8_t bytes[KIB];
    size_t len;
    assert_int_equal(sodium_base642bin(bytes, sizeof bytes, base64, strlen(base64), NULL, &len,
                                       NULL, sodium_base64_VARIANT_ORIGINAL),
                     0);
    assert_int_equal(file_replace(state.fd, name, bytes, len, SURVIVES_KILL), 0);
}

static int set_up(void **unused)
{
    snprintf(home, sizeof home, "/tmp/cordon-vault-XXXXXX");
    assert_non_null(mkdtemp(home));
    snprintf(workspace, sizeof workspace, "%s/project", home);
    assert_int_equal(mkdir(workspace, 0700), 0);
    assert_int_equal(chdir(workspace), 0);
    setenv("HOME", home, 1);
    setenv("CORDON_HOME", "../state", 1);
    state = (struct state)STATE_INIT;
    assert_int_equal(state_open(&state, &err), 0);
    write_released(KEY_FILE, released_key);
    write_released(VAULT_FILE, released_vault);
    return 0;
}

static int tear_down(void **unused)
{
    state_close(&state);
    AUTO_CLOSE int parent = open_exactly("/tmp", O_RDONLY | O_DIRECTORY);
    return tree_remove(parent, home + strlen("/tmp/"));
}

/* Gives the time at which the value goes stale. */
static int64_t assert_value(const char *name, const char *expected)
{
    AUTO_LOCKED struct buf value = { 0 };
    int64_t stale_at = -1;
    assert_int_equal(vault_fetch(&state, name, workspace, &(struct network_policy){ 0 }, &value,
                                 &stale_at, &err),
                     0);
    assert_string_equal(value.data, expected);
    assert_int_equal(value.len, strlen(expected));
    return stale_at;
}

static void assert_refused(const char *name, const char *cause)
{
    AUTO_LOCKED struct buf value = { 0 };
    int64_t stale_at;
    assert_true(vault_fetch(&state, name, workspace, &(struct network_policy){ 0 }, &value,
                            &stale_at, &err) < 0);
    assert_non_null(strstr(err.text, cause));
}

static void put(const char *name, enum secret_kind kind, const char *body, size_t len)
{
    AUTO_VAULT struct vault vault = VAULT_INIT;
    const struct vault_entry entry = { name, kind, 0, body, len };
    assert_int_equal(vault_open(&state, &vault, &err), 0);
    assert_int_equal(vault_put(&state, &vault, &entry, &err), 0);
}

static void put_command(char *const *words)
{
    AUTO_STRLIST struct strlist command = { 0 };
    AUTO_BUF struct buf body = { 0 };
    assert_int_equal(strlist_add_all(&command, words), 0);
    assert_int_equal(buf_put_strlist(&body, &command), 0);
    put("run", SECRET_COMMAND, body.data, body.len);
}

static void put_script(char *script)
{
    put_command((char *[]){ "/bin/sh", "-c", script, NULL });
}

static bool derives_released(const char *purpose, const char *subject)
{
    uint8_t key[KEY_BYTES];
    char hex[2 * KEY_BYTES + 1];
    assert_int_equal(master_key_derive(&state, purpose, subject, key, &err), 0);
    return text_equal(sodium_bin2hex(hex, sizeof hex, key, sizeof key), released_audit_key);
}

static void released_files_open(void **unused)
{
    assert_int_equal(assert_value("plain", "made-up-value"), 0);
    int64_t stale_at = assert_value("fetched", "printed");
    assert_in_range(stale_at, 1, time(NULL) + COMMAND_CACHE_S);
    assert_int_equal(assert_value("claude-login", "made-up-access"), 99999999999 - 300);
    assert_refused("github", "`cordon secret set github`");
    assert_refused("codex-login", "`cordon secret import codex`");
}

static void derived_keys_differ_and_outlast_a_rotation(void **unused)
{
    assert_true(derives_released("audit", "box"));
    assert_false(derives_released("audit", "other"));
    assert_false(derives_released("auditb", "ox"));
    AUTO_VAULT struct vault vault = VAULT_INIT;
    assert_int_equal(vault_open(&state, &vault, &err), 0);
    assert_int_equal(vault_rotate_key(&state, &vault, &err), 0);
    assert_true(derives_released("audit", "box"));
}

static void the_generation_changes_at_every_write_and_at_no_read(void **unused)
{
    for (int i = 0; i < 5; i++) {
        uint64_t before = vault_generation(&state);
        assert_value("plain", "made-up-value");
        assert_int_equal(vault_generation(&state), before);
        put("same", SECRET_VALUE, "same", 4);
        assert_int_not_equal(vault_generation(&state), before);
    }
}

static bool leaks(const char *variable)
{
    AUTO_STRLIST struct strlist environment = { 0 };
    strlist_add(&environment, "LANG=C");
    strlist_add(&environment, variable);
    return vault_refuse_leak(&state, &environment, &err) == -EPERM;
}

static void a_stored_value_is_found_in_an_environment(void **unused)
{
    put("short", SECRET_VALUE, "bin", 3);
    assert_false(leaks("PATH=/usr/bin"));
    assert_true(leaks("PIN=bin"));
    assert_true(leaks("TOKEN=made-up-access"));
    assert_true(leaks("TOKEN=made-up-refresh"));
    assert_true(leaks("URL=https://bot:made-up-value@api.test/"));
    assert_non_null(strstr(err.text, "URL would carry the secret 'plain'"));
    assert_null(strstr(err.text, "made-up-value"));
}

static void a_command_runs_apart_from_the_project(void **unused)
{
    AUTO_FREE char *expected = text_format("%s /usr/local/bin:/usr/bin:/bin unset", state.home);
    setenv("PYTHONPATH", workspace, 1);
    put_script("printf '%s\\r\\n' \"$PWD $PATH ${PYTHONPATH-unset}\"");
    assert_value("run", expected);
}

static void a_command_that_misbehaves_gives_no_value(void **unused)
{
    put_script("echo value; exit 3");
    assert_refused("run", "exited with 3");
    put_script("true");
    assert_refused("run", "empty");
    put_script("echo one; echo two");
    assert_refused("run", "several lines");
    put_script("yes");
    assert_refused("run", "longer than");
}

static void a_command_may_not_lead_into_the_workspace(void **unused)
{
    assert_int_equal(symlink("/bin/echo", "out"), 0);
    assert_int_equal(symlink("/bin/echo", "../beside"), 0);
    assert_int_equal(symlink("project", "../alias"), 0);
    assert_int_equal(symlink("project/out", "../through"), 0);
    static const char *const refused[] = { "project/out", "alias/out", "through" };
    for (size_t i = 0; i < COUNT(refused); i++) {
        AUTO_FREE char *path = text_format("%s/%s", home, refused[i]);
        put_command((char *[]){ path, "value", NULL });
        assert_refused("run", "the workspace");
        put_command((char *[]){ "/usr/bin/env", (char *)refused[i], "value", NULL });
        assert_refused("run", "the workspace");
    }
    AUTO_FREE char *beside = text_format("%s/beside", home);
    put_command((char *[]){ beside, "value", NULL });
    assert_value("run", "value");
}

static void a_token_is_renewed_before_it_ends(void **unused)
{
    static const int64_t cases[][3] = {
        { 4600, 4300, 4600 },
        { 1060, 1030, 1060 },
        { 0, 1000, 1000 },
        { INT64_MIN, 1000, 1000 },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct login login;
        login_set_expiry(&login, 1000, cases[i][0]);
        assert_int_equal(login.renew_at, cases[i][1]);
        assert_int_equal(login.expires_at, cases[i][2]);
    }
    assert_int_equal(token_expiry("e30.eyJleHAiOjEyMzR9.c2ln"), 1234);
    assert_int_equal(token_expiry("e30.!.c2ln"), 0);
    assert_int_equal(token_expiry("opaque"), 0);
}

#define WITH_VAULT(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_VAULT(released_files_open),
        WITH_VAULT(derived_keys_differ_and_outlast_a_rotation),
        WITH_VAULT(the_generation_changes_at_every_write_and_at_no_read),
        WITH_VAULT(a_stored_value_is_found_in_an_environment),
        WITH_VAULT(a_command_runs_apart_from_the_project),
        WITH_VAULT(a_command_that_misbehaves_gives_no_value),
        WITH_VAULT(a_command_may_not_lead_into_the_workspace),
        cmocka_unit_test(a_token_is_renewed_before_it_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
