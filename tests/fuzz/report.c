/* Any bytes as a report: every output is made, is text, and agrees with the others on whether all passed. */
#include "fuzz/fuzz.h"
#include "inspect/fields.h"
#include "report/digest.h"
#include "report/formats.h"

#include <sys/mman.h>

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static json_t *digest_of(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("report", MFD_CLOEXEC);
    CHECK(pwrite(fd, data, size, 0) == (ssize_t)size);
    digester *reading = digester_new(DIGEST_SUITES | DIGEST_TIMELINE);
    CHECK(reading);
    digester_read(reading, "input", fd, NULL);
    return digester_finish(reading);
}

static void markup_check(const char *markup)
{
    CHECK(markup && is_printable(markup, "\n"));
    CHECK(!strstr(markup, "<script") && count_of(markup, "\"") % 2 == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *digest = digest_of(data, size);
    CHECK(digest);
    AUTO_FREE char *text = digest_to_text(digest);
    CHECK(text && is_printable(text, "\n") && !strstr(text, "##["));
    AUTO_FREE char *html = digest_to_html(digest);
    markup_check(html);
    AUTO_FREE char *junit = digest_to_junit(digest);
    markup_check(junit);
    CHECK(count_of(junit, "<") == count_of(junit, ">"));

    if (true_at(digest, "passed"))
        CHECK(memmem(data, size, "passed", strlen("passed")) || memchr(data, '\\', size));
    else
        CHECK(strstr(junit, "<failure"));
    return 0;
}
