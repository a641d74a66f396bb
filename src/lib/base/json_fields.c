#include "lib/base/json_fields.h"

#include "lib/base/text.h"

static const char *const kind_names[] = {
    [FIELD_TEXT] = "a string",
    [FIELD_FLAG] = "true or false",
    [FIELD_COUNT] = "a whole number from 0 to 2147483647",
    [FIELD_TEXTS] = "an array of strings",
    [FIELD_TEXT_MAP] = "an object of strings",
    [FIELD_VARIABLES] = "an object of strings, with names that are not empty and hold no '='",
    [FIELD_OBJECT] = "an object",
};

static bool holds_texts(json_t *value, bool as_variables)
{
    const char *key;
    json_t *item;
    json_object_foreach(value, key, item) {
        if (!json_is_string(item) || (as_variables && (!key[0] || strchr(key, '='))))
            return false;
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_string(json_array_get(value, i)))
            return false;
    return true;
}

static bool is_of_kind(json_t *value, enum field_kind kind)
{
    switch (kind) {
    case FIELD_TEXT:
        return json_is_string(value);
    case FIELD_FLAG:
        return json_is_boolean(value);
    case FIELD_COUNT:
        return json_is_integer(value) && (uint64_t)json_integer_value(value) <= INT32_MAX;
    case FIELD_TEXTS:
        return json_is_array(value) && holds_texts(value, false);
    default:
        return json_is_object(value) &&
               (kind == FIELD_OBJECT || holds_texts(value, kind == FIELD_VARIABLES));
    }
}

int fields_check_known(json_t *object, const struct field *fields, struct error *err)
{
    for (const struct field *field = fields; field->name; field++) {
        if (json_is_null(json_object_get(object, field->name)))
            json_object_del(object, field->name);
        json_t *value = json_object_get(object, field->name);
        if (value ? !is_of_kind(value, field->kind) : field->required)
            return fail(err, -EINVAL, "'%s' must be %s", field->name, kind_names[field->kind]);
    }
    return 0;
}

int fields_check(json_t *object, const struct field *fields, struct error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        const struct field *field = fields;
        AUTO_BUF struct buf known = { 0 };
        for (; field->name && !text_equal(field->name, key); field++)
            buf_printf(&known, "%s%s", known.len ? ", " : "", field->name);
        if (!field->name)
            return fail(err, -EINVAL, "there is no field '%.100s'; the fields are %s", key,
                        buf_text(&known));
    }
    return fields_check_known(object, fields, err);
}

int json_to_strlist(const json_t *array, struct strlist *list)
{
    if (array && !json_is_array(array))
        return -EINVAL;
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        TRY(text ? strlist_add(list, text) : -EINVAL);
    }
    return 0;
}
