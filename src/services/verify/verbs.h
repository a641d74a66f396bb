/* The verbs of cordon-verify, which `cordon` executes for them. Each returns its exit code. */
#pragma once

int verb_verify(char **argv);
int verb_matrix(char **argv);
int verb_doctor(char **argv);
