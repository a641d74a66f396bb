/* Reaches a box's files through `cordon files` inside it: the server never opens a box's file. */
#pragma once

#include "services/serve/command.h"

#define UNREADABLE_ANSWER "the box's answer cannot be read"

/* Turns a box's records (lib/link/file_record.h) into an array of {"name","path","type","size",
 * "mode","modified","target"}. The type is "file", "folder", "link" or "other". No I/O. */
int files_parse(const char *bytes, size_t len, json_t **entries, struct error *err);

/* OPERATION and its arguments are those of `cordon files`; ARGUMENT may be NULL. This waits until
 * the operation has failed, or ended, or begun its output, which is put in FIRST. */
int files_open(const struct served *served, const char *operation, const char *path,
               const char *argument, struct command *command, struct buf *first, struct error *err);

/* Runs the operation to its end. Takes INPUT, which may be NULL. -EMSGSIZE if OUTPUT was cut. */
int files_run(const struct served *served, const char *operation, const char *path,
              const char *argument, struct buf *input, struct buf *output, struct error *err);
/* files_run, then files_parse. */
int files_call(const struct served *served, const char *operation, const char *path,
               const char *argument, struct buf *input, json_t **entries, struct error *err);
/* For the operations that give one entry. */
int files_entry(const struct served *served, const char *operation, const char *path,
                const char *argument, struct buf *input, json_t **entry, struct error *err);
