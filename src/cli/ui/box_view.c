#include "cli/ui/box_view.h"

#include "lib/base/text.h"

#include <sys/param.h>

json_t *box_row(const struct box *box)
{
    AUTO_JSON *row = box_describe(box), *ports = NULL;
    if (text_equal(json_text_or_empty(row, "state"), "running"))
        json_read_file(box->fd, PORTS_FILE, &ports, NULL);
    bool has_finished = json_is_integer(json_object_get(row, "exit_code"));
    json_t *more = json_pack("{s:o, s:o}", "finished",
                             has_finished ? json_integer(box_last_saved(box)) : json_null(),
                             "ports", json_is_array(ports) ? json_incref(ports) : json_array());
    return json_object_update_new(row, more) < 0 ? NULL : json_incref(row);
}

struct unit_text row_state(const json_t *row)
{
    struct unit_text state;
    if (json_is_integer(json_object_get(row, "exit_code")))
        snprintf(state.text, sizeof state.text, "stopped (%d)", (int)json_int_at(row, "exit_code"));
    else
        snprintf(state.text, sizeof state.text, "%s", json_text_or_empty(row, "state"));
    return state;
}

void row_ports(const json_t *row, struct buf *out)
{
    const json_t *ports = json_object_get(row, "ports");
    for (size_t i = 0; i < json_array_size(ports); i++) {
        const json_t *port = json_array_get(ports, i);
        buf_printf(out, "%s%d:%d", i ? "," : "", (int)json_int_at(port, "host_port"),
                   (int)json_int_at(port, "box_port"));
    }
}

struct unit_text format_age(time_t then)
{
    static const struct {
        char letter;
        long seconds;
    } units[] = { { 'd', 86400 }, { 'h', 3600 }, { 'm', 60 }, { 's', 1 } };
    long age = MAX(time(NULL) - then, 0);
    size_t i = 0;
    while (i + 1 < COUNT(units) && age < units[i].seconds)
        i++;
    struct unit_text text;
    snprintf(text.text, sizeof text.text, "%ld%c", age / units[i].seconds, units[i].letter);
    return text;
}
