/* The same suites as criterion_suite.c, for GoogleTest. */
#include <hangguard/gtest.h>

#include <csignal>
#include <fcntl.h>
#include <unistd.h>

class Workers : public testing::Test
{
  protected:
    void Start(double timeout_s)
    {
        const char *argv[] = {"sleep", "600", nullptr};
        hangguard_spawn_options options = HANGGUARD_INIT(hangguard_spawn_options);
        options.argv = argv;
        options.timeout_s = timeout_s;
        ASSERT_EQ(hangguard_spawn(hangguard::Scope(), &options, nullptr, &worker), 0);
    }

    void TearDown() override
    {
        dprintf(STDERR_FILENO, "suite fini: worker is %s\n", worker > 0 && kill(worker, 0) == 0 ? "alive" : "gone");
        if (sticks)
            hangguard_renew(hangguard::Scope(), nullptr, 0.1);
        while (sticks)
            pause();
    }

    pid_t worker = 0;
    bool sticks = false;
};

HANGGUARD_FIXTURE(plain, Workers, options.report = "report.jsonl");

TEST_F(plain, passes)
{
    EXPECT_TRUE(hangguard::Exits(hangguard::Spawn({"sh", "-c", "exit 3"}), 3));
}

TEST_F(plain, skips)
{
    GTEST_SKIP() << "on purpose";
}

TEST_F(plain, child_crashes)
{
    EXPECT_TRUE(hangguard::Exits(hangguard::Spawn({"sh", "-c", "kill -SEGV $$"}), 0));
}

TEST_F(plain, child_hangs)
{
    hangguard_renew(hangguard::Scope(), nullptr, 0.1);
    ASSERT_TRUE(hangguard::Exits(hangguard::Spawn({"sleep", "600"}), 0));
}

TEST_F(plain, ignores_a_hang)
{
    Start(0.1);
    hangguard_wait(hangguard::Scope(), HANGGUARD_ANY, -1, nullptr);
}

TEST_F(plain, skips_after_a_hang)
{
    Start(0.1);
    hangguard_wait(hangguard::Scope(), HANGGUARD_ANY, -1, nullptr);
    GTEST_SKIP() << "the probe gave no answer";
}

TEST_F(plain, allows_a_hang)
{
    hangguard::AllowTimeout();
    Start(0.1);
    hangguard_wait(hangguard::Scope(), HANGGUARD_ANY, -1, nullptr);
}

TEST_F(plain, leaves_a_worker)
{
    Start(0);
}

TEST_F(plain, fails_and_leaves_a_worker)
{
    Start(0);
    FAIL() << "on purpose";
}

HANGGUARD_FIXTURE(strict, Workers, options.report = "report.jsonl", options.leaks = HANGGUARD_LEAKS_FAIL,
                  options.leak_check = true, options.outer_guard_s = 0.5);

TEST_F(strict, leaves_a_worker)
{
    Start(0);
}

TEST_F(strict, allows_a_hang_and_leaves_a_worker)
{
    hangguard::AllowTimeout();
    Start(0.1);
    hangguard_wait(hangguard::Scope(), HANGGUARD_ANY, -1, nullptr);
    Start(0);
}

TEST_F(strict, leaves_a_descriptor)
{
    ASSERT_GE(open("/dev/zero", O_RDONLY), 0);
}

TEST_F(strict, sticks_in_teardown)
{
    sticks = true;
}

TEST(unguarded, passes)
{
    EXPECT_EQ(hangguard::Scope(), nullptr);
}
