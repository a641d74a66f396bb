/* Decides whether the inspector reads a request. A protocol binds its whole host, so this does not
 * depend on which rule allowed the request. The broker and `cordon why` share this code. */
#pragma once

#include "lib/policy/decide.h"

enum request_content {
    CONTENT_NONE,
    CONTENT_BODY,
    CONTENT_WEBSOCKET,
};

struct inspection {
    enum protocol protocol; /* of the path if one knows it, or else of the host; or none */
    bool is_known;          /* the inspector reads what the request carries, and its reply */
};

/* Fails, with a sentence for the box, if the request must not pass. QUESTION is not a tunnel. */
int policy_inspection(const struct policy *policy, const struct question *question,
                      enum request_content content, struct inspection *inspection,
                      struct error *why);
