/* The verbs of `cordon`, one file each. ARGV[0] is the verb, and the result is the exit code. */
#pragma once

int verb_run(char **argv);
int verb_exec(char **argv);
int verb_attach(char **argv);
int verb_logs(char **argv);
int verb_wait(char **argv);
int verb_stop(char **argv);
int verb_ps(char **argv);
int verb_usage(char **argv);
int verb_init(char **argv);
int verb_policy(char **argv);
int verb_trust(char **argv);
int verb_why(char **argv);
/* verify, matrix and doctor */
int verb_of_verifier(char **argv);
/* serve, token and mcp */
int verb_of_server(char **argv);
int verb_fleet(char **argv);
int verb_scan(char **argv);
int verb_secret(char **argv);
int verb_pending(char **argv);
int verb_approve(char **argv);
int verb_reject(char **argv);
int verb_grants(char **argv);
int verb_watch(char **argv);
int verb_audit(char **argv);
int verb_receipt(char **argv);
int verb_policy_learn(char **argv);
int verb_diff(char **argv);
int verb_apply(char **argv);
int verb_undo(char **argv);
int verb_rm(char **argv);
int verb_prepare(char **argv);
int verb_prune(char **argv);
int verb_restore(char **argv);
int verb_resume(char **argv);
int verb_show(char **argv);
int verb_allow(char **argv);
int verb_port(char **argv);
int verb_cp(char **argv);
int verb_sync(char **argv);
int verb_checkpoint(char **argv);
int verb_history(char **argv);
int verb_rewind(char **argv);
int verb_fork(char **argv);
int verb_compare(char **argv);
