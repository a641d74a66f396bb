/* Serves the streams that the broker opens: lib/link/inspector.h. */
#pragma once

#include "lib/wire/link.h"

extern const struct link_handler inspector_handlers[];
