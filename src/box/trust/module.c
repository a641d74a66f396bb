/* cordon-trust.so: a PKCS #11 module that tells NSS, and so Chromium, to trust the box's CA.
 *
 * It has one read-only token. Object 2N+1 is certificate N, and object 2N+2 is the trust in it. It
 * runs in the browser, and names no C library, so it loads whichever one the box's system has. */
#include "box/trust/certificates.h"
#include "box/trust/pkcs11.h"
#include "lib/link/control.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define CERTIFICATES_MAX 512
#define SESSIONS_MAX 64
#define SLOT 1
#define NAME "Cordon"
#define BYTES_OF(value) ((struct bytes){ (const uint8_t *)&(value), sizeof(value) })

/* PKCS #11 lets only one thread at a time use a session. */
struct session {
    atomic_bool is_open;
    bool found[2 * CERTIFICATES_MAX]; /* the objects that a search has yet to give */
};

static char pem[2 * MIB];
static struct certificate certificates[CERTIFICATES_MAX];
static size_t object_count;
static struct session sessions[SESSIONS_MAX];

static struct bytes trust_attribute(const struct certificate *certificate, ck_ulong type)
{
    static const ck_ulong class = CKO_NSS_TRUST, trusted = CKT_NSS_TRUSTED_DELEGATOR,
                          neutral = CKT_NSS_MUST_VERIFY_TRUST;
    switch (type) {
    case CKA_CLASS:
        return BYTES_OF(class);
    case CKA_CERT_SHA1_HASH:
        return BYTES_OF(certificate->sha1);
    case CKA_TRUST_SERVER_AUTH:
        return BYTES_OF(trusted);
    case CKA_TRUST_CLIENT_AUTH:
    case CKA_TRUST_CODE_SIGNING:
    case CKA_TRUST_EMAIL_PROTECTION:
        return BYTES_OF(neutral);
    default:
        return (struct bytes){ 0 };
    }
}

static struct bytes certificate_attribute(const struct certificate *certificate, ck_ulong type)
{
    static const ck_ulong class = CKO_CERTIFICATE, kind = CKC_X_509;
    switch (type) {
    case CKA_CLASS:
        return BYTES_OF(class);
    case CKA_CERTIFICATE_TYPE:
        return BYTES_OF(kind);
    case CKA_ID:
        return BYTES_OF(certificate->sha1);
    case CKA_SUBJECT:
        return certificate->subject;
    case CKA_VALUE:
        return certificate->whole;
    default:
        return (struct bytes){ 0 };
    }
}

/* INDEX is the object's handle less one. `data` is NULL if it has no such attribute. */
static struct bytes attribute(size_t index, ck_ulong type)
{
    static const uint8_t yes = 1, no = 0;
    const struct certificate *certificate = &certificates[index / 2];
    switch (type) {
    case CKA_TOKEN:
        return BYTES_OF(yes);
    case CKA_MODIFIABLE:
    case CKA_PRIVATE:
    case CKA_TRUST_STEP_UP_APPROVED:
        return BYTES_OF(no);
    case CKA_LABEL:
        return (struct bytes){ (const uint8_t *)NAME, strlen(NAME) };
    case CKA_ISSUER:
        return certificate->issuer;
    case CKA_SERIAL_NUMBER:
        return certificate->serial;
    default:
        return (index % 2 ? trust_attribute : certificate_attribute)(certificate, type);
    }
}

static ck_ulong initialize(void *unused)
{
    int file = open(BOX_CA_FILE, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return CKR_GENERAL_ERROR;
    size_t len = 0;
    for (ssize_t got; (got = read(file, pem + len, sizeof pem - 1 - len)) > 0;)
        len += (size_t)got;
    close(file);
    pem[len] = '\0';
    object_count = 2 * certificates_decode(pem, certificates, CERTIFICATES_MAX);
    return CKR_OK;
}

static ck_ulong succeed(void)
{
    return CKR_OK;
}

static ck_ulong refuse(void)
{
    return CKR_FUNCTION_NOT_SUPPORTED;
}

/* Text fields are padded with spaces. */
static void put_name(char *field, size_t size)
{
    for (size_t i = 0; i < size; i++)
        field[i] = (char)(i < strlen(NAME) ? NAME[i] : ' ');
}

static ck_ulong get_info(struct ck_info *info)
{
    *info = (struct ck_info){ .standard = { 2, 20 } };
    put_name(info->maker, sizeof info->maker);
    put_name(info->description, sizeof info->description);
    return CKR_OK;
}

static ck_ulong get_slot_list(unsigned char with_token, ck_ulong *slots, ck_ulong *count)
{
    bool fits = !slots || *count > 0;
    if (slots && fits)
        slots[0] = SLOT;
    *count = 1;
    return fits ? CKR_OK : CKR_BUFFER_TOO_SMALL;
}

static ck_ulong get_slot_info(ck_ulong slot, struct ck_slot_info *info)
{
    *info = (struct ck_slot_info){ .flags = CKF_TOKEN_PRESENT };
    put_name(info->description, sizeof info->description);
    put_name(info->maker, sizeof info->maker);
    return CKR_OK;
}

static ck_ulong get_token_info(ck_ulong slot, struct ck_token_info *info)
{
    *info = (struct ck_token_info){ .flags = CKF_WRITE_PROTECTED | CKF_TOKEN_INITIALIZED };
    put_name(info->label, sizeof info->label);
    put_name(info->maker, sizeof info->maker);
    put_name(info->model, sizeof info->model);
    put_name(info->serial, sizeof info->serial);
    return CKR_OK;
}

static ck_ulong get_mechanism_list(ck_ulong slot, ck_ulong *mechanisms, ck_ulong *count)
{
    *count = 0;
    return CKR_OK;
}

static ck_ulong open_session(ck_ulong slot, ck_ulong flags, void *context, void *notify,
                             ck_ulong *handle)
{
    for (size_t i = 0; i < SESSIONS_MAX; i++)
        if (!atomic_exchange(&sessions[i].is_open, true)) {
            *handle = i + 1;
            return CKR_OK;
        }
    return CKR_SESSION_COUNT;
}

static ck_ulong close_session(ck_ulong handle)
{
    if (handle - 1 >= SESSIONS_MAX)
        return CKR_SESSION_HANDLE_INVALID;
    sessions[handle - 1].is_open = false;
    return CKR_OK;
}

static ck_ulong close_all_sessions(ck_ulong slot)
{
    for (size_t i = 0; i < SESSIONS_MAX; i++)
        sessions[i].is_open = false;
    return CKR_OK;
}

static ck_ulong get_session_info(ck_ulong handle, struct ck_session_info *info)
{
    *info = (struct ck_session_info){ .slot = SLOT, .flags = CKF_SERIAL_SESSION };
    return CKR_OK;
}

static ck_ulong get_attribute_value(ck_ulong handle, ck_ulong object, struct ck_attribute *wanted,
                                    ck_ulong count)
{
    if (object - 1 >= object_count)
        return CKR_OBJECT_HANDLE_INVALID;
    ck_ulong result = CKR_OK;
    for (; count > 0; count--, wanted++) {
        struct bytes value = attribute(object - 1, wanted->type);
        bool is_given = value.data && (!wanted->value || wanted->len >= value.len);
        if (!is_given)
            result = value.data ? CKR_BUFFER_TOO_SMALL : CKR_ATTRIBUTE_TYPE_INVALID;
        else if (wanted->value)
            memcpy(wanted->value, value.data, value.len);
        wanted->len = is_given ? value.len : CK_UNAVAILABLE_INFORMATION;
    }
    return result;
}

static bool matches(size_t index, const struct ck_attribute *wanted, ck_ulong count)
{
    for (; count > 0; count--, wanted++) {
        struct bytes value = attribute(index, wanted->type);
        if (!value.data || value.len != wanted->len ||
            memcmp(value.data, wanted->value, value.len) != 0)
            return false;
    }
    return true;
}

static ck_ulong find_objects_init(ck_ulong handle, const struct ck_attribute *wanted,
                                  ck_ulong count)
{
    if (handle - 1 >= SESSIONS_MAX)
        return CKR_SESSION_HANDLE_INVALID;
    for (size_t i = 0; i < object_count; i++)
        sessions[handle - 1].found[i] = matches(i, wanted, count);
    return CKR_OK;
}

static ck_ulong find_objects(ck_ulong handle, ck_ulong *objects, ck_ulong most, ck_ulong *count)
{
    if (handle - 1 >= SESSIONS_MAX)
        return CKR_SESSION_HANDLE_INVALID;
    bool *found = sessions[handle - 1].found;
    *count = 0;
    for (size_t i = 0; i < object_count && *count < most; i++)
        if (found[i]) {
            found[i] = false;
            objects[(*count)++] = i + 1;
        }
    return CKR_OK;
}

ck_ulong C_GetFunctionList(struct ck_function_list **list)
{
    static struct ck_function_list own = {
        { 2, 20 },
        {
            [C_INITIALIZE] = (ck_function *)initialize,
            [C_FINALIZE] = (ck_function *)succeed,
            [C_GET_INFO] = (ck_function *)get_info,
            [C_GET_SLOT_LIST] = (ck_function *)get_slot_list,
            [C_GET_SLOT_INFO] = (ck_function *)get_slot_info,
            [C_GET_TOKEN_INFO] = (ck_function *)get_token_info,
            [C_GET_MECHANISM_LIST] = (ck_function *)get_mechanism_list,
            [C_OPEN_SESSION] = (ck_function *)open_session,
            [C_CLOSE_SESSION] = (ck_function *)close_session,
            [C_CLOSE_ALL_SESSIONS] = (ck_function *)close_all_sessions,
            [C_GET_SESSION_INFO] = (ck_function *)get_session_info,
            [C_GET_ATTRIBUTE_VALUE] = (ck_function *)get_attribute_value,
            [C_FIND_OBJECTS_INIT] = (ck_function *)find_objects_init,
            [C_FIND_OBJECTS] = (ck_function *)find_objects,
            [C_FIND_OBJECTS_FINAL] = (ck_function *)succeed,
        },
    };
    for (size_t i = 0; i < C_FUNCTION_COUNT; i++)
        if (!own.functions[i])
            own.functions[i] = (ck_function *)refuse;
    *list = &own;
    return CKR_OK;
}
