/* The verbs of the `cordon` command inside a box. */
#pragma once

int verb_request(char **argv);
int verb_mcp(char **argv);
int verb_files(char **argv);
int verb_filter(char **argv);
int verb_idle(char **argv);
