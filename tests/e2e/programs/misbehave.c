/* Confines itself as the gate does, and then makes the mistake that its argument names: the
 * control for the tests that hear no sanitizer's report. */
#include "lib/base/text.h"
#include "lib/confine/self.h"

#include <limits.h>

int main(int argc, char **argv)
{
    struct error err;
    AUTO_FREE char *text = strdup("");
    if (argc != 2 || !text ||
        confine_self(&(struct confinement){ .filter = &filter_gate }, &err) < 0)
        return EXIT_FAILURE;
    volatile int largest = INT_MAX;
    if (text_equal(argv[1], "overflow"))
        _exit(largest + argc);
    volatile char *volatile bytes = text;
    _exit(text_equal(argv[1], "overread") ? bytes[argc] : 0);
}
