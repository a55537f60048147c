#include "base/cleanup.h"
#include "proc/formats.h"

#include <criterion/criterion.h>
#include <string.h>

Test(proc_formats, a_mapping_keeps_the_spaces_in_its_path)
{
    char line[] = "7f00-7fff r-xs 00001000 fe:01 77      /opt/my libs/a.so (deleted)\n";
    mapping parsed = proc_mapping_parse(line);
    cr_assert(parsed.start == 0x7f00 && parsed.end == 0x7fff && parsed.inode == 77);
    cr_assert(parsed.executable && parsed.shared);
    cr_assert_str_eq(parsed.path, "/opt/my libs/a.so (deleted)");
}

Test(proc_formats, a_cut_mapping_is_not_read_past_its_end)
{
    char after_address[] = "7f00\0ff r-xs";
    cr_assert_eq(proc_mapping_parse(after_address).end, 0);
    char in_permissions[] = "7f00-7fff r\0xs";
    mapping parsed = proc_mapping_parse(in_permissions);
    cr_assert(!parsed.executable && !parsed.shared && !*parsed.path);
}

Test(proc_formats, a_label_counts_only_at_the_start_of_a_line)
{
    const char *status = "Name:\tPid: 1\nTracerPid:\t2\nPid:\t3\nEmpty:\n4\n";
    cr_assert_eq(proc_labelled_number(status, "Pid:"), 3);
    cr_assert_eq(proc_labelled_number(status, "Empty:"), -1);
    cr_assert_eq(proc_labelled_number(status, "Missing:"), -1);
}

Test(proc_formats, padding_makes_no_arguments)
{
    AUTO_FREE const char **padded = proc_arguments_parse("a\0\0b\0\0", 6);
    cr_assert(strcmp(padded[0], "a") == 0 && !*padded[1] && strcmp(padded[2], "b") == 0 && !padded[3]);
    AUTO_FREE const char **blank = proc_arguments_parse("", 1);
    cr_assert(!*blank[0] && !blank[1]);
    cr_assert_null(proc_arguments_parse("", 0));
}
