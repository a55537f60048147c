#include "base/array.h"
#include "base/cleanup.h"
#include "text/byte_count.h"
#include "text/escape.h"
#include "text/secrets.h"
#include "text/signals.h"

#include <criterion/criterion.h>
#include <jansson.h>
#include <signal.h>
#include <string.h>

static void assert_becomes(char *actual, const char *expected)
{
    cr_expect_str_eq(actual, expected, "got \"%s\", not \"%s\"", actual, expected);
    free(actual);
}

Test(secrets, values_in_text_are_masked)
{
    static const char *const cases[][2] = {
        {"run --token=abc --fast", "run --token=*** --fast"},
        {"run --api-key abc def", "run --api-key *** def"},
        {"HF_TOKEN=abc PGPASSWORD='a b' psql", "HF_TOKEN=*** PGPASSWORD=*** psql"},
        {"AWS_SECRET_ACCESS_KEY=a/b+c; ls", "AWS_SECRET_ACCESS_KEY=***; ls"},
        {"curl -H 'Authorization: Bearer abc' x", "curl -H 'Authorization: ***' x"},
        {"https://me:p@ss@example.org/a@b", "https://me:***@example.org/a@b"},
        {"https://abc@example.org/?accessToken=abc&x=1", "https://***@example.org/?accessToken=***&x=1"},
        {"{\"password\": \"a b\" }", "{\"password\": *** }"},
        {"password = \"a b\"; TOKEN = abc; TOKEN= ls", "password = ***; TOKEN = ***; TOKEN= ls"},
        {"t '--token' 'abc' --sshKey=abc", "t '--token' *** --sshKey=***"},
        {"[\"--token\", \"abc\" ]", "[\"--token\", *** ]"},
        {"sh -c \"t --token \\\"a b\\\" x\"", "sh -c \"t --token *** x\""},
        {"X-Header: Bearer abc", "X-Header: Bearer ***"},
        {"--env=GITHUB_TOKEN=abc", "--env=GITHUB_TOKEN=***"},
        {"--auth Bearer abc x", "--auth *** *** x"},
        {"Authorization=Bearer abc", "Authorization=*** ***"},
        {"curl -d \"{\\\"token\\\": \\\"a b\\\"}\" x", "curl -d \"{\\\"token\\\": ***\" x"},
        {"echo key: a; t --token=\"abc\" x", "echo key: *** x"},
        {"--token=\"never closed", "--token=*** closed"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        assert_becomes(secrets_mask(cases[i][0]), cases[i][1]);
}

Test(secrets, ordinary_text_is_left_alone)
{
    static const char *const cases[] = {
        "--tokenizer=gpt2 --max-tokens 5", "pytest -k token test_auth.py::test_token[a]",
        "--keep monkey=1 --bypass x",      "--no-auth --verbose",
        "https://example.org:8080/a",      "--token",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        assert_becomes(secrets_mask(cases[i]), cases[i]);
}

Test(secrets, an_argument_is_masked_whole)
{
    assert_becomes(secrets_mask_argument(NULL, "--password=a b;c"), "--password=***");
    assert_becomes(secrets_mask_argument(NULL, "--env=TOKEN=a b;c"), "--env=TOKEN=***");
    assert_becomes(secrets_mask_argument("--password", "a b;c"), "***");
    assert_becomes(secrets_mask_argument("--password=x", "file"), "file");
    assert_becomes(secrets_mask_argument("token", "file"), "file");
}

Test(escape, control_characters_cannot_reach_a_terminal)
{
    assert_becomes(text_to_printable("a\033[2J\n::error::\xff\xc2\x9b é"), "a\\x1b[2J\\n::error::\\xff\\xc2\\x9b é");
}

Test(escape, a_long_text_is_cut_between_characters)
{
    char text[600] = "x";
    for (char *end = text + 1; end < text + 500;)
        end = stpcpy(end, "é");
    shown_text shown = text_show(text);
    cr_assert_str_eq(shown.text + strlen(shown.text) - strlen("é..."), "é...");
}

Test(escape, a_suggested_pattern_is_literal_and_quoted)
{
    assert_becomes(text_to_shell_pattern("python3.11"), "python3.11");
    assert_becomes(text_to_shell_pattern("it's [a] *\n"), "'it'\\''s \\[a] \\*?'");
}

Test(escape, any_bytes_become_text_that_json_accepts)
{
    static const char alphabet[] = "\x80\xbf\xc0\xc2\xe0\xed\xa0\xf0\xf4\x90\xff\n\"':=@/- \\key";
    unsigned seed = 2;
    for (int round = 0; round < 20000; round++) {
        char bytes[24] = "";
        size_t length = (size_t)rand_r(&seed) % sizeof bytes;
        for (size_t i = 0; i < length; i++)
            bytes[i] = alphabet[(size_t)rand_r(&seed) % (sizeof alphabet - 1)];
        AUTO_FREE char *masked = secrets_mask(bytes);
        AUTO_FREE char *valid = text_to_utf8(masked, strlen(masked));
        AUTO_FREE char *printable = text_to_printable(bytes);
        json_auto_t *pair = json_pack("[ss]", valid, printable);
        json_auto_t *original = json_string(masked);
        cr_assert(pair && !strchr(printable, '\n'), "round %d", round);
        cr_assert_eq(original != NULL, strcmp(valid, masked) == 0, "round %d: only invalid text may change", round);
    }
}

Test(signals, every_name_reads_back)
{
    for (int signal = 1; signal <= SIGRTMAX; signal++)
        cr_assert_eq(signal_parse(signal_name(signal).text), signal);
    cr_assert_str_eq(signal_name(SIGABRT).text, "SIGABRT");
    cr_assert_eq(signal_parse("int"), SIGINT);
    cr_assert_eq(signal_parse("9"), SIGKILL);
    cr_assert_eq(signal_parse("SIG9"), SIGKILL);
    cr_assert_eq(signal_parse("RTMAX-1"), SIGRTMAX - 1);
    cr_assert_eq(signal_parse("65"), -1);
    cr_assert_eq(signal_parse("NOPE"), -1);
    cr_assert_eq(signal_parse(""), -1);
}

Test(byte_count, units_are_read_in_either_case)
{
    for (const char *const *text = (const char *[]){"1536", "1536b", "1.5k", "1.5Ki", "1.5kib", "1.5KB", NULL}; *text;
         text++) {
        int64_t bytes = 0;
        cr_expect(byte_count_parse(*text, &bytes) && bytes == 1536, "%s", *text);
    }
    cr_assert_not(byte_count_parse("1iB", &(int64_t){0}));
}
