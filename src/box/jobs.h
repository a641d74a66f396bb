/* Runs the monitor's jobs: connects their streams, passes on signals, and reports exit codes. */
#pragma once

#include "box/init.h"

/* Also reaps every orphan, as pid 1 must. */
int jobs_start(struct init *init, struct error *err);

int jobs_on_stdio(void *init, struct stream **stream, struct reader *fields);
int jobs_on_job(void *init, struct stream **stream, struct reader *fields);
int jobs_on_signal(void *init, struct reader *fields);
int jobs_on_resize(void *init, struct reader *fields);
