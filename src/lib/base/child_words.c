/* What a child said last, for a message. The monitor does not link this. */
#include "lib/base/child.h"
#include "lib/base/text.h"

#include <sys/param.h>
#include <unistd.h>

struct last_words child_last_words(const struct child *child)
{
    struct last_words words;
    ssize_t len = pread(child->errors, words.text, LAST_WORDS_MAX, child_last_words_offset(child));
    while (len > 0 && words.text[len - 1] == '\n')
        len--;
    AUTO_BUF struct buf shown = { 0 };
    text_escape(&shown, words.text, (size_t)MAX(len, 0), ESCAPE_LINE);
    /* Escaping makes the text longer, and the cause is at its end. */
    buf_consume(&shown, shown.len - MIN(shown.len, LAST_WORDS_MAX));
    text_copy(words.text, sizeof words.text, buf_text(&shown));
    return words;
}
