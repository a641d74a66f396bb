/* Verbs that live in programs of their own, so that `cordon` links none of their libraries. */
#pragma once

/* Becomes PROGRAM, which lies beside this executable, with the caller's environment. ARGV[0] is the
 * verb, which PROGRAM gets as its first argument. Returns only on failure, with the exit code. */
int cli_delegate(const char *program, char **argv);
