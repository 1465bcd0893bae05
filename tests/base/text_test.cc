#include <gtest/gtest.h>

#include "base/quantity.h"
#include "base/suggest.h"
#include "base/text_table.h"

namespace kvsim::internal {
namespace {

TEST(QuantityTest, LowerCaseSuffixesAreDecimalAndUpperCaseBinary) {
  EXPECT_EQ(ParseCount("32k"), 32'000);
  EXPECT_EQ(ParseCount("32K"), 32'768);
  EXPECT_EQ(ParseCount("25.6k"), 25'600);
  EXPECT_EQ(ParseCount("1M"), 1 << 20);
  EXPECT_EQ(ParseCount("1e3"), 1000);
  EXPECT_EQ(ParseCount("1200.0"), 1200);
}

TEST(QuantityTest, GibAndGbDiffer) {
  EXPECT_EQ(ParseSize("20GiB"), 20 * kGiB);
  EXPECT_EQ(ParseSize("20Gi"), 20 * kGiB);
  EXPECT_EQ(ParseSize("20GB"), 20'000'000'000);
  EXPECT_EQ(ParseSize("1.5 gib"), 3 * kGiB / 2);
  EXPECT_EQ(ParseSize("20G"), 20 * kGiB);
  EXPECT_EQ(ParseSize("512B"), 512);
}

TEST(QuantityTest, ABareDurationIsSeconds) {
  EXPECT_EQ(ParseDuration("1.5"), 1500 * kMillisecond);
  EXPECT_EQ(ParseDuration("50 ms"), 50 * kMillisecond);
  EXPECT_EQ(ParseDuration("1h30min"), 5400 * kSecond);
  EXPECT_EQ(ParseDuration(ExactDuration(3'600'000'000'001)), 3'600'000'000'001);
}

TEST(QuantityTest, NonsenseAndOverflowAreNotNumbers) {
  for (const char* text : {"", "k", "b", "ib", "GiB", "nan", "inf", "1e99", "99999999PiB", "12x"}) {
    EXPECT_FALSE(ParseCount(text) || ParseSize(text) || ParseDuration(text)) << text;
  }
  EXPECT_FALSE(ParseCount("1.5"));
}

TEST(QuantityTest, FormatsForPeople) {
  EXPECT_EQ(FormatCount(-123'456), "-123,456");
  EXPECT_EQ(FormatCount(1, "block"), "1 block");
  EXPECT_EQ(FormatCount(1000, "block"), "1,000 blocks");
  EXPECT_EQ(FormatBytes(1023), "1023 B");
  EXPECT_EQ(FormatBytes(1.5 * kGiB), "1.50 GiB");
  EXPECT_EQ(FormatDuration(850 * kMillisecond), "850 ms");
  EXPECT_EQ(FormatDuration(3540 * kSecond), "59.0 min");
}

TEST(SuggestTest, OffersOnlyWhatIsNear) {
  const std::vector<std::string> names = {"block-size", "max-num-seqs"};
  EXPECT_EQ(DidYouMean("blok-size", names, "--"), "; did you mean --block-size?");
  EXPECT_EQ(DidYouMean("seqs", names), "; did you mean max-num-seqs?");
  EXPECT_EQ(DidYouMean("seq_max", names), "; did you mean max-num-seqs?");
  EXPECT_EQ(DidYouMean("colour", names), "");
}

TEST(TextTableTest, AlignsByCharactersNotBytes) {
  TextTable table;
  table.Add({"µs", "1"});
  table.Add({"abc", "100"});
  EXPECT_EQ(table.ToString(1), " µs     1\n abc  100\n");
}

TEST(TextTableTest, WrappedLinesStandUnderTheFirst) {
  const std::string word(60, 'x');
  EXPECT_EQ(Wrap("a: ", word + " " + word + " y"), "a: " + word + "\n   " + word + " y\n");
}

TEST(TextTableTest, EscapeCodesDoNotReachTheTerminal) {
  EXPECT_EQ(Printable("a\033[2Jb\n"), "a?[2Jb\n");
}

}  // namespace
}  // namespace kvsim::internal
