#include "base/text.hpp"

#include <gtest/gtest.h>

namespace gputape {
namespace {

TEST(Text, TrimsSplitsAndJoins) {
  EXPECT_EQ(trim(" \ta b\r\n"), "a b");
  EXPECT_EQ(trim(" \n"), "");
  EXPECT_EQ(split(",a,,b", ','), (std::vector<std::string_view>{"", "a", "", "b"}));
  EXPECT_EQ(join({"a", "", "b"}, ", "), "a, , b");
  EXPECT_EQ(ascii_lower("GPU-É"), "gpu-É");
}

TEST(Text, ANumberMustBeTheWholeText) {
  EXPECT_EQ(parse_number<int>("-12"), -12);
  EXPECT_EQ(parse_number<double>("1.5"), 1.5);
  for (const char* text : {"", " 1", "1 ", "1x", "1.5", "99999999999"}) {
    EXPECT_EQ(parse_number<int>(text), std::nullopt) << text;
  }
}

TEST(Text, EachInvalidByteIsReplaced) {
  EXPECT_EQ(valid_utf8("aé訓🚀"), "aé訓🚀");
  EXPECT_EQ(valid_utf8("a\xFFz"), "a\uFFFDz");
  EXPECT_EQ(valid_utf8("\xE8\xA8"), "\uFFFD\uFFFD") << "cut short";
  EXPECT_EQ(valid_utf8("\xE0\x80\xAF"), "\uFFFD\uFFFD\uFFFD") << "overlong";
  EXPECT_EQ(valid_utf8("\xED\xA0\x80"), "\uFFFD\uFFFD\uFFFD") << "surrogate";
  EXPECT_EQ(valid_utf8("\xF4\x90\x80\x80"), "\uFFFD\uFFFD\uFFFD\uFFFD") << "beyond Unicode";
}

TEST(Text, PrintableTextCannotCommandATerminal) {
  EXPECT_EQ(printable("é\x1b[2J\n\xFF"), "é\\x1b[2J\\x0a\\xff");
  EXPECT_EQ(printable("\xC2\x9B"), "\\xc2\\x9b");
  EXPECT_EQ(printable("\xE2\x80\xA8"), "\\xe2\\x80\\xa8");
}

TEST(Text, FitsAnyWidthWithoutSplittingACharacter) {
  EXPECT_EQ(display_width("aé訓🚀"), 6U);
  EXPECT_EQ(fit_width("abcdef", 6), "abcdef");
  EXPECT_EQ(fit_width("abcdef", 5), "ab...");
  for (size_t columns = 0; columns < 14; ++columns) {
    const std::string fitted = fit_width("a訓練é🚀xyz", columns);
    EXPECT_LE(display_width(fitted), columns);
    EXPECT_EQ(valid_utf8(fitted), fitted);
  }
}

TEST(Text, QuotesOnlyTheWordsThatNeedIt) {
  EXPECT_EQ(shell_words({"python", "--lr=1", "a b", "", "it's"}),
            R"(python --lr=1 'a b' '' 'it'\''s')");
}

TEST(Text, CountsNouns) {
  EXPECT_EQ(counted(1, "GPU"), "1 GPU");
  EXPECT_EQ(counted(0, "GPU"), "0 GPUs");
  EXPECT_EQ(counted(2, "process"), "2 processes");
}

}  // namespace
}  // namespace gputape
