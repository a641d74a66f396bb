/* A confined program cannot open a file for a sanitizer's report, and its standard error may lead
 * nowhere. So in a sanitizer build, and in no other, every program also writes its report to this
 * descriptor, which the tests open and each child inherits. */
#pragma once

#define SANITIZER_REPORT_FD 900
