#include "sources/host/secrets.hpp"

#include <gtest/gtest.h>

namespace gputape::sources {
namespace {

using Words = std::vector<std::string>;

TEST(MaskSecrets, HidesValuesHoweverTheyAreGiven) {
  EXPECT_EQ(mask_secrets({"x", "--hf-token", "abc", "--api_key=d e", "--lr", "3"}),
            (Words{"x", "--hf-token", "***", "--api_key=***", "--lr", "3"}));
  EXPECT_EQ(mask_secrets({"env", "WANDB_API_KEY=abc", "db.password=x"}),
            (Words{"env", "WANDB_API_KEY=***", "db.password=***"}));
  EXPECT_EQ(mask_secrets({"--db", "postgres://ann:abc@db/x"}),
            (Words{"--db", "postgres://ann:***@db/x"}));
  EXPECT_EQ(mask_secrets({"sh", "-c", "train --secret 'a b' --steps 2"}),
            (Words{"sh", "-c", "train --secret *** --steps 2"}));
}

TEST(MaskSecrets, LeavesWordsThatOnlyLookAlike) {
  const Words plain{"x", "--max-tokens", "512", "--tokenizer", "gpt2", "--use-token", "--fast"};
  EXPECT_EQ(mask_secrets(plain), plain);
}

}  // namespace
}  // namespace gputape::sources
