#pragma once

/* Takes a seccomp listener from standard input, and answers it until the box ends. */
int layer_guard_main(void);
