/* Under a disk limit, tells the monitor the size of the files that the host cannot see. */
#pragma once

#include "box/init.h"

/* The files that exist at this call are Cordon's own, and are not counted. */
int disk_report_start(struct init *init, struct error *err);
/* Reports now if anything has changed. Does nothing unless reporting has started. */
void disk_report_update(struct init *init);
