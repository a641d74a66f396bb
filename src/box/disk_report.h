/* Under a disk limit, tells the monitor of the files that the host cannot see. */
#pragma once

#include "box/init.h"

/* What the file systems hold at this moment is Cordon's own, and is not counted. */
int disk_report_start(struct init *init, struct error *err);
/* Reports now if anything has changed. Does nothing unless reporting has started. */
void disk_report_update(struct init *init);
