#include <gtest/gtest.h>
#include <unistd.h>

TEST(cases, passes)
{
    EXPECT_GT(getpid(), 0);
}

TEST(cases, hangs)
{
    EXPECT_EQ(sleep(60), 0U);
}
