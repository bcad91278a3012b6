#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <stdexcept>

TEST(Cart, Adds) { EXPECT_EQ(1 + 1, 2); }
TEST(Cart, AddsTax) { EXPECT_EQ(1 + 1, 3) << "no tax"; }
TEST(Cart, Flaky) {
  std::ofstream counter(std::string(std::getenv("STATE")) + "/flaky", std::ios::app);
  counter << 'x' << std::flush;
  if (counter.tellp() % 2 == 1) throw std::runtime_error("Connection refused");
}
TEST(Cart, Skips) { GTEST_SKIP() << "later"; }
TEST(Cart, Chatty) { std::cout << "no newline"; }
TEST(Cart, DISABLED_Crashes) { std::cerr << "double free or corruption\n"; std::abort(); }
TEST(CartDeathTest, Dies) { EXPECT_DEATH(std::abort(), ""); }

class Price : public testing::TestWithParam<int> {};
TEST_P(Price, IsPositive) { EXPECT_GT(GetParam(), 0); }
INSTANTIATE_TEST_SUITE_P(Small, Price, testing::Values(1, -1));

class Stock : public testing::Test {
 public:
  static void SetUpTestSuite() { ASSERT_EQ(std::getenv("BAD_SETUP"), nullptr); }
};
TEST_F(Stock, Counts) {}
