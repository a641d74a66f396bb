/* An image's JSON documents, and the records in which cordon-image reports on them. */
#include "confined/image/document.h"
#include "fuzz.h"
#include "host/image/metadata.h"

#define HEX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

/* The first byte of each input chooses the kind of document. */
#define INDEX "\0"
#define MANIFEST "\1"
#define CONFIG "\2"
#define STORED "\3"
static const char *const kinds[] = { "index", "manifest", "config", "stored" };

static int check_record(enum image_document kind, const char *bytes, size_t len, struct buf *result)
{
    AUTO(image_metadata_free) struct image_metadata metadata = { 0 };
    TRY(image_metadata_parse(reader_of(bytes, len), kind, &metadata));
    size_t digits = kind == IMAGE_INDEX || kind == IMAGE_MANIFEST ? IMAGE_ID_MAX : 0;
    REQUIRE(strlen(metadata.digest) == digits && strspn(metadata.digest, HEX) == digits);
    REQUIRE(metadata.variables.count <= IMAGE_VARIABLES_MAX);
    for (size_t i = 0; i < metadata.variables.count; i++)
        REQUIRE(strchr(metadata.variables.items[i], '='));
    buf_printf(result, "%s %s ", metadata.digest, metadata.architecture);
    return buf_put_strlist(result, &metadata.variables);
}

/* The unconfined `cordon` reads the record, so any bytes must be safe. */
static int image_record(const char *bytes, size_t len, struct buf *result)
{
    if (len == 0)
        return -EBADMSG;
    return check_record((uint8_t)bytes[0] % COUNT(kinds), bytes + 1, len - 1, result);
}

static int image_document(const char *bytes, size_t len, struct buf *result)
{
    if (len == 0)
        return -EBADMSG;
    enum image_document kind = (uint8_t)bytes[0] % COUNT(kinds);
    AUTO_BUF struct buf record = { 0 };
    TRY(document_to_record(kinds[kind], bytes + 1, len - 1, &record));
    int code = check_record(kind, record.data, record.len, result);
    /* Of an honest parser's fields, only a digest can be malformed. */
    REQUIRE(code != -EBADMSG || kind == IMAGE_INDEX || kind == IMAGE_MANIFEST);
    return code;
}

const struct fuzz_target fuzz_targets[] = {
    { "image-document",
      image_document,
      {
          SEED(CONFIG "{\"architecture\":\"amd64\",\"config\":{\"Env\":[\"A=b\",null,\"C\"]}}"),
          SEED(INDEX "{\"manifests\":[{\"digest\":\"sha256:" HEX "\"}]}"),
          SEED(MANIFEST "{\"config\":{\"digest\":\"sha256:" HEX "\"}}"),
          SEED(MANIFEST "{\"config\":{\"digest\":\"sha256:../../lock\"}}"),
          SEED(STORED "{\"env\":[\"PATH=/bin\",\"NAME=\\u00e9\"]}"),
          SEED(STORED "{\"env\":null}"),
      } },
    { "image-record",
      image_record,
      {
          SEED(CONFIG "\0\0\0\6amd64\0\0\0\0\1\0\0\0\4A=b\0"),
          SEED(INDEX "\0\0\0\110sha256:" HEX "\0"),
          SEED(STORED "\377\377\377\377\0\0\0\2=\0"),
      } },
    { 0 },
};
