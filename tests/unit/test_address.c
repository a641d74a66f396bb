/* Special addresses are tested here, as text, and never by dialling them. */
#include "unit.h"

#include "lib/base/cleanup.h"
#include "lib/policy/address.h"

#include <string.h>

static const char *const examples[] = {
    [ADDRESS_PUBLIC] = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 "
                       "128.0.0.0 169.253.255.255 172.15.255.255 172.32.0.0 192.169.0.0 "
                       "223.255.255.255 ::ffff:11.0.0.1 64:ff9b::11.0.0.1 2001:200::1 2a00::1",
    [ADDRESS_PRIVATE] = "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.1 100.64.0.0 "
                        "100.127.255.255 198.19.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1 fc00:: fdff::1",
    [ADDRESS_LOOPBACK] = "127.0.0.1 127.255.255.255 0.0.0.0 :: ::1 ::ffff:127.0.0.1 ::ffff:0:0 "
                         "64:ff9b::7f00:1",
    [ADDRESS_LINK_LOCAL] = "169.254.0.1 169.254.170.2 ::ffff:169.254.1.1 fe80::1 febf::1",
    [ADDRESS_METADATA] = "169.254.169.254 100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254 "
                         "fd00:ec2::23 fd20:ce::254 ::ffff:a9fe:a9fe 64:ff9b::169.254.169.254",
    [ADDRESS_RESERVED] = "0.0.0.1 192.0.0.1 192.0.2.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 "
                         "255.255.255.255 ::2 ::127.0.0.1 ::ffff:0:127.0.0.1 64:ff9b:1::1 100::1 "
                         "2001::1 2001:db8::1 2002:7f00:1:: fec0::1 ff02::1",
};

static void each_address_is_of_its_kind(void **state)
{
    for (size_t kind = 0; kind < COUNT(examples); kind++) {
        AUTO_FREE char *list = strdup(examples[kind]);
        for (char *rest = list, *text; (text = strsep(&rest, " "));) {
            struct address address;
            assert_true(address_parse(text, &address));
            if (address_classify(&address) != kind)
                print_error("%s is misjudged\n", text);
            assert_int_equal(address_classify(&address), kind);
        }
    }
}

static void only_plain_forms_are_addresses(void **state)
{
    static const char *const texts[] = { "127.1", "0x7f.0.0.1", "2130706433", "fe80::1%1", "a" };
    for (size_t i = 0; i < COUNT(texts); i++)
        assert_false(address_parse(texts[i], &(struct address){ 0 }));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_address_is_of_its_kind),
        cmocka_unit_test(only_plain_forms_are_addresses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
