/* The sizes of `gpu --wait-free` and of `stress --size`, and those that the stress tool reads from /proc and /sys. */
#include "backend/machine.h"
#include "core/size.h"
#include "fuzz/fuzz.h"
#include "text/byte_count.h"

#define EXACT_IN_A_DOUBLE ((uint64_t)1 << 53)

static void stress_size_check(const char *text, bool gate_takes_it, int64_t gate_bytes)
{
    uint64_t bytes;
    if (!size_parse(text, &bytes))
        return;
    CHECK((bytes == 0) == !strpbrk(text, "123456789"));
    /* One spelling means one size in both commands. */
    if (bytes <= EXACT_IN_A_DOUBLE)
        CHECK(gate_takes_it && (uint64_t)gate_bytes == bytes);

    size_text shown = size_format(bytes);
    CHECK(shown.text[strlen(shown.text) - 1] == 'B');
}

static void label_check(const char *text)
{
    AUTO_FREE char *file = NULL;
    int length = asprintf(&file, "Name: %.*s\nVmSize:\t 1234 kB\n%s", (int)strcspn(text, "\n"), text, text);
    FILE *stream = length > 0 ? fmemopen(file, (size_t)length, "r") : NULL;
    CHECK(stream);
    uint64_t number;
    CHECK(labelled_number_read(stream, "VmSize:", &number) && number == 1234);
    fclose(stream);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = text_from(data, size);
    int64_t bytes = -1;
    bool gate_takes_it = byte_count_parse(text, &bytes);
    CHECK(gate_takes_it ? bytes >= 0 && bytes <= INT64_C(1) << 62 : bytes == -1);
    stress_size_check(text, gate_takes_it, bytes);
    label_check(text);
    return 0;
}
