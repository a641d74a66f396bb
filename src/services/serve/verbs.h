/* The verbs that `cordon` hands to cordon-serve. */
#pragma once

int verb_serve(char **argv);
int verb_token(char **argv);
int verb_mcp(char **argv);
