/* Containers inside a box, by the distribution's Docker. None of this runs in another box.
 *
 *   engine.c        holds the engine's socket, and starts dockerd for the first client
 *   engine_setup.c  what dockerd needs first: cgroups, and the programs and files below
 *   programs.c      the names under which cordon-init stands in for another program
 *   runtime.c       as `runc`: gives each container the box's CA certificate
 *   bundles.c       as a hook of runc's: does the same for the image's own CA bundle
 *   resolver.c      as `iptables`: joins port 53 in a container to Docker's name server
 *   exec_*.c        under gVisor: `runc exec`, and the end of a container's processes
 *
 * A container reaches a host as the box's own programs do without the proxy: box/names.c gives the
 * name an address, and init listens there. A container has its own 127.0.0.0/8, so in this kind of
 * box those addresses are in CONTAINERS_RANGE, which is also on the box's loopback. */
#pragma once

#include "box/init.h"

#include <jansson.h>
#include <limits.h>

/* 198.18.0.0/15 is set aside for tests of networks. Its first address is the DNS stub's. */
#define CONTAINERS_RANGE 0xc6120000U
#define CONTAINERS_RANGE_BITS 15
#define CONTAINERS_DNS_ADDRESS "198.18.0.1"
#define CONTAINERS_FIRST_NAME (CONTAINERS_RANGE + 2)
#define CONTAINERS_NAMES ((1U << (32 - CONTAINERS_RANGE_BITS)) - 3)

#define ENGINE_FOLDER "/run/cordon-containers"
#define ENGINE_PROGRAMS ENGINE_FOLDER "/bin"
#define ENGINE_TRUST ENGINE_FOLDER "/trust"
#define BUNDLES_HOOK "cordon-bundles"
#define EXEC_HOOK "cordon-exec"
/* Where a container sees ENGINE_TRUST. A mount point outside /dev would end up in built images. */
#define CONTAINER_TRUST "/dev/.cordon"

#define ENGINE_ADVICE \
    "install it with `sudo apt-get update && sudo apt-get install -y docker.io docker-compose`"

/* engine.c. The caller must be the box's pid 1, and still root. */
int containers_start(const struct platform *platform, struct error *err);
bool containers_are_on(void);

/* engine_setup.c. */
int engine_set_up(const struct platform *platform, struct error *err);

/* programs.c. */
typedef int program_main(char **argv);
/* What to run if cordon-init was started as NAME, or NULL. */
program_main *containers_program(const char *name);
/* Finds the system's own program NAME, not the stand-in. */
bool program_find(const char *name, char path[PATH_MAX]);
/* Executes that program. It returns only if it cannot. */
int program_execute(const char *name, char **argv, struct error *err);
/* The place in ARGV of the word after OPTION, or NULL. */
char **option_value(char **argv, const char *option);

int runtime_main(char **argv);
int bundles_main(char **argv);
int resolver_main(char **argv);

/* exec_server.c. As a hook, `cordon-exec add|remove SOCKET`. */
int exec_server_main(char **argv);
bool exec_needs_server(void);

/* exec_client.c. PROCESS and ARGV are what runc was given. It changes the caller's root. */
int exec_through_server(int server, const json_t *process, char **argv, struct error *err);
