/* The messages and streams of the control link, between the monitor, which leads, and init. Also
 * the paths and addresses in a box that both must know. */
#pragma once

#include "lib/base/buf.h"

#define CONTROL_LINK_FD 3
#define NETWORK_LINK_FD 4
#define CONTROL_STREAMS_MAX 1024
#define CONTROL_LARGE_MESSAGE_MAX (8 * MIB)

#define BOX_UID 1000
#define BOX_PROGRAMS "/run/cordon-bin"
#define BOX_SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define BOX_INIT_PATH BOX_PROGRAMS "/cordon"
/* Relative to a work tree: both forms of each file that git filters, as at the box's start. */
#define BOX_FILTERED_WORK ".git/filtered/work"
#define BOX_FILTERED_STORED ".git/filtered/stored"
#define BOX_SHARED_MEMORY "/dev/shm"
#define BOX_RUNTIME "/run/cordon"
#define BOX_REQUEST_SOCKET BOX_RUNTIME "/request.sock"
#define BOX_CA_FILE BOX_RUNTIME "/ca.pem"
#define BOX_CA_BUNDLE BOX_RUNTIME "/ca-bundle.pem"
#define BOX_JAVA_STORE BOX_RUNTIME "/cacerts"
/* Has `npm install -g` write in HOME. The user's own settings override it. */
#define BOX_NPM_SETTINGS "/etc/cordon/npmrc"
/* A variable of a job: its terminal's compiled entry, in hex. Init makes a file of it. */
#define TERMINFO_ENTRY "CORDON_TERMINFO"
#define BOX_WASI_RUNTIME "/run/cordon-engine/runtime"
#define BOX_WASM_REWRITER "/run/cordon-engine/rewriter"
#define BOX_WASI_FOLDER "/run/cordon-engine/workspace"
#define BOX_NAME_ADDRESS "127.0.1.1"
#define BOX_DNS_ADDRESS "127.0.0.53"
#define BOX_PROXY_ADDRESS "127.0.0.2"
#define BOX_PROXY_PORT 3128
#define BOX_PROXY_URL "http://" BOX_PROXY_ADDRESS ":3128"

/* A job is one command and its standard streams. The box ends with its main job. */
#define MAIN_JOB 1
#define JOBS_MAX 128

/* Which of a job's standard streams are one terminal. */
enum {
    TERMINAL_INPUT = 1,
    TERMINAL_OUTPUT = 2,
    TERMINAL_ERRORS = 4,
};

/* A list is a u32 count, then the items. */
enum control_type {
    /* From the monitor. */
    CONTROL_SETUP = 1, /* large message: string canary, list of u16 service ports, list of (path,
                          blob), u8 whether to send CONTROL_DISK_USE */
    CONTROL_PORTS,     /* message: list of u16, the ports that the policy's rules name */
    CONTROL_STDIO,     /* stream: u32 job, u8 descriptor; all three come before the job */
    CONTROL_JOB, /* large message: u32 job, u8 terminal, u16 rows and columns, folder, argv, envp */
    CONTROL_SIGNAL,    /* message: u32 job, u8 signal */
    CONTROL_RESIZE,    /* message: u32 job, u16 rows, u16 columns */
    CONTROL_PUBLISHED, /* stream: u16 port on the box's loopback */
    CONTROL_MIRROR,    /* stream: no fields; see lib/link/mirror.h */

    /* From init. */
    CONTROL_READY,         /* message: u32 self-checks that passed, string boot id */
    CONTROL_STARTED,       /* message: u32 job */
    CONTROL_NOT_STARTED,   /* message: u32 job, u8 exit code, string why */
    CONTROL_EXITED,        /* message: u32 job, u8 exit code */
    CONTROL_SERVICE,       /* stream: u16 port of network.services */
    CONTROL_REQUEST,       /* stream: no fields; a client of BOX_REQUEST_SOCKET */
    CONTROL_OUT_OF_MEMORY, /* message: no fields; only from a virtual machine */
    CONTROL_DISK_USE, /* message: u64 bytes of files in memory, u64 growth of a guest's own disk */
};

/* Bit numbers in CONTROL_READY. */
enum self_check {
    CHECK_ONLY_LOOPBACK,
    CHECK_HOST_FILE_UNSEEN,
    CHECK_UNPRIVILEGED,
    CHECK_CANNOT_MOUNT,
    CHECK_COUNT,
};

#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"
