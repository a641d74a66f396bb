/* The verbs of cordon-verify, which `cordon` hands on. Each gives its exit code. */
#pragma once

int verb_verify(char **argv);
int verb_matrix(char **argv);
int verb_doctor(char **argv);
