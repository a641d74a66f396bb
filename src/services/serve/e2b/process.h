/* E2B's processes. A process outlives the request that started it, and any number of requests may
 * follow its output. Each has a thread, the pump, that copies the output to the followers. */
#pragma once

#include "services/serve/exchange.h"

struct process;

#define AUTO_PROCESS AUTO(process_release)
void process_release(struct process **process);

/* Takes COMMAND, and answers the exchange with its events. CONFIG and TAG are kept for listings. */
int process_adopt(struct exchange *exchange, struct command *command, bool has_terminal,
                  json_t *config, const char *tag, struct error *err);
/* SELECTOR is {"pid"} or {"tag"}. -ENOENT if the exchange's box runs no such process. */
int process_find(const struct exchange *exchange, const json_t *selector, struct process **process,
                 struct error *err);
/* Answers the exchange with the process's events from now on. */
int process_follow(struct exchange *exchange, struct process *process, struct error *err);
/* An array of {"pid","config","tag"}. */
json_t *process_list(const struct exchange *exchange);

/* For control_signal and control_resize. */
int process_connection(const struct process *process);
int process_write(struct process *process, const struct buf *input, struct error *err);
void process_close_input(struct process *process);
