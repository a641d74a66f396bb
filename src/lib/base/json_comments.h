/* JSON with comments and trailing commas, as editors write it. Jansson refuses both. */
#pragma once

#include <stddef.h>

#define JSON_SPACE " \t\r\n"

/* Of the string, word or sign that starts here. TEXT is not empty. */
size_t json_token_length(const char *text);
/* Puts spaces in place of comments and trailing commas. Every line keeps its number. */
void json_blank_comments(char *text);
