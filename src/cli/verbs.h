/* The verbs of `cordon`, one file each. ARGV[0] is the verb, and the result is the exit code. */
#pragma once

int verb_ps(char **argv);
int verb_secret(char **argv);
