/* Access control for HTTP requests. All of it is decided before a byte of the body is read. */
#pragma once

#include "services/serve/exchange.h"

/* Checks Host, Origin and the token, and sets the exchange's route, role and box. */
int guard_admit(struct exchange *exchange, const char *method, struct error *err);
