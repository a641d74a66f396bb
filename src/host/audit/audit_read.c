#include "host/audit/audit_read.h"

#include "lib/base/folder.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

bool record_is(const json_t *record, const char *event)
{
    return text_equal(json_text_or_empty(record, "event"), event);
}

static int open_in_folder(const struct state *state, struct audit_name name)
{
    char path[sizeof AUDIT_FOLDER + sizeof name.text];
    snprintf(path, sizeof path, AUDIT_FOLDER "/%s", name.text);
    return open_beneath(state->fd, path, O_RDONLY | O_NONBLOCK);
}

uint64_t audit_size(const struct state *state, const char *id)
{
    AUTO_CLOSE int fd = open_in_folder(state, audit_log_name(id));
    struct stat status;
    return fd < 0 || fstat(fd, &status) < 0 ? 0 : (uint64_t)status.st_size;
}

int64_t audit_written_at(const struct state *state, const char *id)
{
    AUTO_CLOSE int fd = open_in_folder(state, audit_log_name(id));
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return 0;
    return (int64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
}

int audit_reader_open(const struct state *state, const char *id, struct audit_reader *reader,
                      struct error *err)
{
    AUTO_CLOSE int fd = open_in_folder(state, audit_log_name(id));
    *reader = (struct audit_reader){ .lines = fd < 0 ? NULL : chain_lines(fd, 0) };
    if (!reader->lines)
        return fail(err, fd < 0 ? fd : -errno,
                    "cannot read the audit log %s/" AUDIT_FOLDER "/%s: %m", state->path,
                    audit_log_name(id).text);
    return 0;
}

void audit_reader_close(struct audit_reader *reader)
{
    chain_lines_close(&reader->lines);
    free(take_ptr(&reader->line));
}

static json_t *parse_record(const char *line, size_t len)
{
    AUTO_JSON *record = json_loadb(line, len, JSON_ALLOW_NUL, NULL);
    bool whole = json_is_integer(json_object_get(record, "seq")) && json_text_at(record, "time") &&
                 json_text_at(record, "event") && json_text_at(record, "source");
    return whole ? take_ptr(&record) : NULL;
}

static bool is_newer(const json_t *record)
{
    return record_is(record, "created") && json_int_at(record, "format") > AUDIT_FORMAT;
}

int audit_reader_next(struct audit_reader *reader, json_t **record, struct error *err)
{
    clearerr(reader->lines);
    ssize_t len = getline(&reader->line, &reader->capacity, reader->lines);
    if (len < 0)
        return feof(reader->lines) ? 0 : fail(err, -errno, "cannot read an audit log: %m");
    /* The line is incomplete: it is still being written, or the next record will replace it. */
    if (reader->line[len - 1] != '\n')
        return fseeko(reader->lines, -(off_t)len, SEEK_CUR) < 0 || fflush(reader->lines) != 0
                   ? fail(err, -errno, "cannot read an audit log: %m")
                   : 0;
    reader->line_number++;
    AUTO_JSON *parsed = parse_record(reader->line, (size_t)len);
    if (!parsed)
        return fail(err, -EBADMSG, "line %" PRIu64 " of the audit log is no record",
                    reader->line_number);
    if (is_newer(parsed))
        return fail_newer(err, "%s", "this audit log");
    *record = take_ptr(&parsed);
    return 1;
}

struct search {
    const char *word;
    const char *workspace;
    struct audit_owner named;
    char named_at[40];
    struct audit_owner prefixed;
    size_t prefixed_count;
};

static void match_log(const struct state *state, const char *id, struct search *search)
{
    AUTO(audit_reader_close) struct audit_reader reader = { 0 };
    AUTO_JSON *first = NULL;
    if (audit_reader_open(state, id, &reader, NULL) == 0)
        audit_reader_next(&reader, &first, NULL);
    const char *name = json_text_at(first, "name"), *time = json_text_at(first, "time");
    struct audit_owner owner = { 0 };
    text_copy(owner.id, sizeof owner.id, id);
    if (!name || text_copy(owner.name, sizeof owner.name, name) < 0)
        text_copy(owner.name, sizeof owner.name, id);
    if (search->word && search->word[0] && text_after(id, search->word)) {
        search->prefixed = owner;
        search->prefixed_count++;
    }
    if (!search->word && json_true_at(first, "throwaway"))
        return;
    const char *has = search->word ? name : json_text_at(first, "workspace");
    if (has && text_equal(has, search->word ? search->word : search->workspace) &&
        strcmp(time, search->named_at) > 0) {
        search->named = owner;
        text_copy(search->named_at, sizeof search->named_at, time);
    }
}

int audit_list(const struct state *state, struct strlist *ids, struct error *err)
{
    AUTO_CLOSE int folder = state_folder(state, AUDIT_FOLDER, err);
    TRY(folder);
    AUTO_STRLIST struct strlist names = { 0 };
    int result = folder_list(folder, &names);
    for (size_t i = 0; result == 0 && i < names.count; i++) {
        char id[BOX_ID_LENGTH + 1];
        snprintf(id, sizeof id, "%.*s", BOX_ID_LENGTH, names.items[i]);
        if (text_equal(audit_log_name(id).text, names.items[i]))
            result = strlist_add(ids, id);
    }
    return result < 0 ? fail(err, result, "cannot list %s/" AUDIT_FOLDER ": %m", state->path) : 0;
}

int audit_find(const struct state *state, const char *word, const char *workspace,
               struct audit_owner *owner, struct error *err)
{
    AUTO_STRLIST struct strlist ids = { 0 };
    TRY(audit_list(state, &ids, err));
    struct search search = { .word = word, .workspace = workspace };
    for (size_t i = 0; i < ids.count; i++)
        match_log(state, ids.items[i], &search);
    if (!search.named.id[0] && search.prefixed_count > 1)
        return fail(err, -EINVAL, "%zu logs have an id that starts with '%s'; give more of it",
                    search.prefixed_count, word);
    *owner = search.named.id[0] ? search.named : search.prefixed;
    return owner->id[0] ? 0 : -ENOENT;
}

struct verification {
    struct chain chain;
    struct audit_reader reader;
    struct chain_end head;
    int head_error; /* reported only if every line is valid: a bad line says more */
    uint64_t size;
    char *path;
};

static void verification_end(struct verification *self)
{
    chain_wipe(&self->chain);
    audit_reader_close(&self->reader);
    free(self->path);
}

/* Holds the writers' lock, so that the head and the size belong to the same moment. */
static int read_head_and_size(const struct state *state, const char *id, struct verification *self,
                              struct error *err)
{
    int log = fileno(self->reader.lines);
    struct stat status;
    if (TEMP_FAILURE_RETRY(flock(log, LOCK_SH)) < 0 || fstat(log, &status) < 0)
        return fail(err, -errno, "cannot read %s: %m", self->path);
    self->size = (uint64_t)status.st_size;
    AUTO_CLOSE int head = open_in_folder(state, audit_head_name(id));
    self->head_error = head < 0 ? head : chain_read_head(&self->chain, head, &self->head);
    flock(log, LOCK_UN);
    return self->head_error == -ENOTSUP ? fail_newer(err, "%s", "this audit log") : 0;
}

static int fail_at_line(const struct verification *self, size_t len, struct error *err)
{
    uint64_t expected = self->chain.end.seq + 1;
    AUTO_JSON *record = parse_record(self->reader.line, len);
    uint64_t seq = (uint64_t)json_int_at(record, "seq");
    if (self->reader.line[len - 1] != '\n')
        return fail(err, -EBADMSG, "%s:%" PRIu64 ": the log is cut in the middle of this record",
                    self->path, expected);
    if (record && seq != expected)
        return fail(err, -EBADMSG,
                    "%s:%" PRIu64 ": record %" PRIu64 " is missing or out of order; in its place "
                    "is record %" PRIu64,
                    self->path, expected, expected, seq);
    return fail(err, -EBADMSG, "%s:%" PRIu64 ": this record was changed, or is not of this log",
                self->path, expected);
}

static void count_runs(const json_t *record, struct audit_verdict *verdict)
{
    if (record_is(record, "start")) {
        verdict->runs++;
        verdict->unclosed_runs++;
        verdict->last_run_open = true;
    } else if (record_is(record, "stop") && verdict->last_run_open) {
        verdict->unclosed_runs--;
        verdict->last_run_open = false;
    }
}

/* Gives 1 and the next record, or 0 at the end. */
static int verify_next(struct verification *self, struct audit_verdict *verdict, json_t **record,
                       struct error *err)
{
    struct audit_reader *reader = &self->reader;
    struct chain *chain = &self->chain;
    if (chain->end.size >= self->size)
        return 0;
    ssize_t len = getline(&reader->line, &reader->capacity, reader->lines);
    if (len <= 0)
        return feof(reader->lines) ? 0 : fail(err, -errno, "cannot read %s: %m", self->path);
    if (!chain_advance(chain, reader->line, (size_t)len)) {
        verdict->torn =
            chain->end.seq >= self->head.seq && chain_is_torn(chain, reader->line, (size_t)len);
        return verdict->torn ? 0 : fail_at_line(self, (size_t)len, err);
    }
    if (chain->end.seq == self->head.seq && !text_equal(chain->end.mac, self->head.mac))
        self->head_error = -EBADMSG;
    *record = parse_record(reader->line, (size_t)len);
    if (!*record)
        return fail_memory(err);
    return is_newer(*record) ? fail_newer(err, "%s", "this audit log") : 1;
}

static int check_end(const struct verification *self, const char *id, struct error *err)
{
    if (self->head_error < 0)
        return fail(err, -EBADMSG,
                    "%s: its head file %s is missing or changed, so its tail may "
                    "have been cut",
                    self->path, audit_head_name(id).text);
    if (self->chain.end.seq < self->head.seq)
        return fail(err, -EBADMSG,
                    "%s: the tail is cut; %" PRIu64 " records were written, and %" PRIu64
                    " are left",
                    self->path, self->head.seq, self->chain.end.seq);
    return 0;
}

int audit_verify(const struct state *state, const char *id, audit_visitor *visit, void *context,
                 struct audit_verdict *verdict, struct error *err)
{
    AUTO(verification_end) struct verification self = { 0 };
    *verdict = (struct audit_verdict){ 0 };
    self.path = text_format("%s/" AUDIT_FOLDER "/%s", state->path, audit_log_name(id).text);
    if (!self.path)
        return fail_memory(err);
    TRY(audit_reader_open(state, id, &self.reader, err));
    TRY(chain_begin(state, id, &self.chain, err));
    TRY(read_head_and_size(state, id, &self, err));
    for (;;) {
        AUTO_JSON *record = NULL;
        int more = verify_next(&self, verdict, &record, err);
        TRY(more);
        verdict->end = self.chain.end;
        if (!more)
            return check_end(&self, id, err);
        count_runs(record, verdict);
        if (visit)
            TRY(visit(context, record, err));
    }
}

json_t *audit_verdict_describe(const struct audit_verdict *verdict)
{
    return json_pack("{s:I, s:s, s:b, s:I, s:I}", "records", (json_int_t)verdict->end.seq, "head",
                     verdict->end.mac, "closed", audit_is_closed(verdict), "runs",
                     (json_int_t)verdict->runs, "unclosed_runs",
                     (json_int_t)verdict->unclosed_runs);
}
