/* cordon-image KIND: parses one untrusted JSON document of an OCI image, from standard input. It
 * prints the record that document.h describes and exits 0, or exits 1. */
#include "confined/image/document.h"
#include "lib/base/fd.h"
#include "lib/base/json.h"
#include "lib/confine/filter.h"

#include <sys/prctl.h>

static int parse(const char *kind)
{
    /* Jansson seeds its hash tables from /dev/urandom, which the filter will not let it open. */
    json_object_seed(0);
    TRY(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    /* The same filter as cordon-yaml's: read, write and allocate memory, and nothing else. */
    TRY(filter_load(&filter_yaml, NULL));
    AUTO_BUF struct buf text = { 0 }, record = { 0 };
    TRY(fd_read_all(STDIN_FILENO, &text));
    TRY(document_to_record(kind, buf_text(&text), text.len, &record));
    return fd_write_all(STDOUT_FILENO, record.data, record.len);
}

int main(int argc, char **argv)
{
    /* Uses _exit, because exit's handlers may make calls that the filter forbids. */
    _exit(argc != 2 || parse(argv[1]) < 0);
}
