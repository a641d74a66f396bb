/* Routes about the server and this machine: the console's files, health, metrics, the matrix. */
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "services/serve/assets.h"
#include "services/serve/delegate.h"
#include "services/serve/http.h"
#include "services/serve/pool.h"
#include "services/serve/routes.h"

#include <inttypes.h>
#include <pthread.h>

static const char *const media_types[][2] = {
    { ".html", "text/html; charset=utf-8" },
    { ".css", "text/css; charset=utf-8" },
    { ".js", "text/javascript; charset=utf-8" },
    { ".svg", "image/svg+xml" },
};

int show_asset(struct exchange *exchange, struct error *err)
{
    const char *name = text_equal(exchange->path, "/") ? "index.html" : path_name(exchange->path);
    /* JSON is served only on a route that needs a token. */
    const char *type = exchange->role == ROLE_ANYONE ? NULL : "application/json";
    for (size_t i = 0; i < COUNT(media_types); i++)
        if (text_ends_with(name, media_types[i][0]))
            type = media_types[i][1];
    for (const struct asset *asset = assets; type && asset->name; asset++)
        if (text_equal(asset->name, name))
            return reply_bytes(exchange, MHD_HTTP_OK, type, asset->bytes, asset->len, err);
    return fail(err, -ENOENT, "the console has no such file");
}

int show_health(struct exchange *exchange, struct error *err)
{
    return reply_json(exchange, MHD_HTTP_OK, json_pack("{s:s}", "status", "ok"), err);
}

int show_server(struct exchange *exchange, struct error *err)
{
    const struct serve_config *config = exchange->config;
    return reply_json(exchange, MHD_HTTP_OK,
                      json_pack("{s:s, s:s, s:o, s:I}", "version", CORDON_VERSION, "role",
                                exchange->role == ROLE_APPROVER ? "approver" : "client",
                                "workspaces", json_from_strlist(&config->workspaces), "max_boxes",
                                (json_int_t)config->boxes_max),
                      err);
}

static int count_by_state(void *counts, struct served *served, struct error *err)
{
    if (served->record && !served_is_spare(served))
        ((size_t *)counts)[box_is_running(&served->box)]++;
    return 0;
}

static void put_heading(struct buf *out, const char *name, const char *type, const char *help)
{
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

int show_metrics(struct exchange *exchange, struct error *err)
{
    size_t boxes[2] = { 0 };
    TRY(served_each(exchange->config, count_by_state, boxes, err));
    AUTO_BUF struct buf text = { 0 };
    put_heading(&text, "cordon_boxes", "gauge", "Boxes that were made for clients.");
    buf_printf(&text, "cordon_boxes{state=\"running\"} %zu\ncordon_boxes{state=\"stopped\"} %zu\n",
               boxes[true], boxes[false]);
    put_heading(&text, "cordon_boxes_max", "gauge", "The most boxes that the server will hold.");
    buf_printf(&text, "cordon_boxes_max %zu\n", exchange->config->boxes_max);
    put_heading(&text, "cordon_pool_boxes", "gauge", "Fresh boxes that wait for a client.");
    buf_printf(&text, "cordon_pool_boxes %zu\n", pool_count());
    put_heading(&text, "cordon_http_replies_total", "counter", "Replies, by class of status.");
    for (unsigned digit = 2; digit <= 5; digit++)
        buf_printf(&text, "cordon_http_replies_total{class=\"%uxx\"} %" PRIu64 "\n", digit,
                   http_replies(digit));
    if (text.failed)
        return fail_memory(err);
    return reply_bytes(exchange, MHD_HTTP_OK, "text/plain; version=0.0.4", text.data, text.len,
                       err);
}

/* The last measurement, as JSON. It is kept only in memory, so it is never an older Cordon's. */
static pthread_mutex_t matrix_lock = PTHREAD_MUTEX_INITIALIZER;
static struct buf matrix;

static int reply_matrix(struct exchange *exchange, struct error *err)
{
    if (text_equal(exchange->route->method, "POST")) {
        AUTO_JSON *results = NULL;
        TRY(cordon_ask(WORDS("matrix", "--json"), NULL, &results, err));
        buf_reset(&matrix);
        if (json_append_to(&matrix, results) < 0)
            buf_reset(&matrix);
    }
    if (matrix.len == 0)
        return fail(err, -ENOENT, "the matrix has not been measured since the server started");
    return reply_bytes(exchange, MHD_HTTP_OK, "application/json", matrix.data, matrix.len, err);
}

/* A POST measures the matrix first. */
int show_matrix(struct exchange *exchange, struct error *err)
{
    if (pthread_mutex_trylock(&matrix_lock) != 0)
        return fail(err, -EBUSY, "the matrix is being measured; ask again in a minute");
    int result = reply_matrix(exchange, err);
    pthread_mutex_unlock(&matrix_lock);
    return result;
}
