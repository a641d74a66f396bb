/* The parts of PKCS #11 2.20 that the module uses, and NSS's additions for trust. */
#pragma once

typedef unsigned long ck_ulong;

enum {
    CKR_OK = 0,
    CKR_GENERAL_ERROR = 0x5,
    CKR_ATTRIBUTE_TYPE_INVALID = 0x12,
    CKR_FUNCTION_NOT_SUPPORTED = 0x54,
    CKR_OBJECT_HANDLE_INVALID = 0x82,
    CKR_SESSION_COUNT = 0xb1,
    CKR_SESSION_HANDLE_INVALID = 0xb3,
    CKR_BUFFER_TOO_SMALL = 0x150,
};

enum {
    CKA_CLASS = 0,
    CKA_TOKEN = 0x1,
    CKA_PRIVATE = 0x2,
    CKA_LABEL = 0x3,
    CKA_VALUE = 0x11,
    CKA_CERTIFICATE_TYPE = 0x80,
    CKA_ISSUER = 0x81,
    CKA_SERIAL_NUMBER = 0x82,
    CKA_SUBJECT = 0x101,
    CKA_ID = 0x102,
    CKA_MODIFIABLE = 0x170,
};

#define CKA_TRUST_SERVER_AUTH 0xce536358UL
#define CKA_TRUST_CLIENT_AUTH 0xce536359UL
#define CKA_TRUST_CODE_SIGNING 0xce53635aUL
#define CKA_TRUST_EMAIL_PROTECTION 0xce53635bUL
#define CKA_TRUST_STEP_UP_APPROVED 0xce536360UL
#define CKA_CERT_SHA1_HASH 0xce5363b4UL
#define CKO_CERTIFICATE 1UL
#define CKO_NSS_TRUST 0xce534353UL
#define CKC_X_509 0UL
#define CKT_NSS_TRUSTED_DELEGATOR 0xce534352UL
#define CKT_NSS_MUST_VERIFY_TRUST 0xce534353UL
#define CKF_TOKEN_PRESENT 0x1
#define CKF_WRITE_PROTECTED 0x2
#define CKF_SERIAL_SESSION 0x4
#define CKF_TOKEN_INITIALIZED 0x400
#define CK_UNAVAILABLE_INFORMATION (~0UL)

struct ck_version {
    unsigned char major, minor;
};

struct ck_info {
    struct ck_version standard;
    char maker[32];
    ck_ulong flags;
    char description[32];
    struct ck_version library;
};

struct ck_slot_info {
    char description[64], maker[32];
    ck_ulong flags;
    struct ck_version hardware, firmware;
};

struct ck_token_info {
    char label[32], maker[32], model[16], serial[16];
    ck_ulong flags, counts[10];
    struct ck_version hardware, firmware;
    char time[16];
};

struct ck_session_info {
    ck_ulong slot, state, flags, device_error;
};

struct ck_attribute {
    ck_ulong type;
    void *value;
    ck_ulong len;
};

/* Places in the list of functions. */
enum {
    C_INITIALIZE = 0,
    C_FINALIZE = 1,
    C_GET_INFO = 2,
    C_GET_SLOT_LIST = 4,
    C_GET_SLOT_INFO = 5,
    C_GET_TOKEN_INFO = 6,
    C_GET_MECHANISM_LIST = 7,
    C_OPEN_SESSION = 12,
    C_CLOSE_SESSION = 13,
    C_CLOSE_ALL_SESSIONS = 14,
    C_GET_SESSION_INFO = 15,
    C_GET_ATTRIBUTE_VALUE = 24,
    C_FIND_OBJECTS_INIT = 26,
    C_FIND_OBJECTS = 27,
    C_FIND_OBJECTS_FINAL = 28,
    C_FUNCTION_COUNT = 68,
};

typedef void ck_function(void);

struct ck_function_list {
    struct ck_version standard;
    ck_function *functions[C_FUNCTION_COUNT];
};

__attribute__((visibility("default"))) ck_ulong C_GetFunctionList(struct ck_function_list **list);
