#include "sources/host/secrets.hpp"

#include <gtest/gtest.h>

#include <random>

#include "base/text.hpp"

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

// Each has the secret as S3C.
const std::vector<Words> kCommandsWithSecrets{
    {R"({"api_key":"S3C"})"},
    {R"({"lr": 3, "apiKey": "S3C", "seed": 4})"},
    {R"(--config={"db":{"password":"S3C"},"lr":3})"},
    {"sh", "-c", R"(x "{\"token\":\"S3C\"}" --lr 3)"},
    {"curl", "-H", "X-Api-Key:S3C", "host"},
    {"curl", "-H", "Authorization: Basic S3C", "host"},
    {"Authorization:", "Bearer", "S3C", "host"},
    {"sh", "-c", "curl -H 'Authorization: Basic S3C' host"},
    {"--header=Authorization: Bearer S3C", "host"},
    {"--api-keys", "S3C", "S3C", "--lr", "3"},
    {"--auth", "S3C", "host"},
    {"env", "DB_PASS=S3C", "x"},
    {"sh", "-c", "DB_PASS=S3C; SECRET_KEY_BASE=S3C x --lr 3"},
    {"wandb", "login", "S3C"},
    {"sh", "-c", "wandb login --host https://a.example --relogin S3C && x --lr 3"},
    {"sh", "-c", "x --api-key \\\n  S3C --lr 3"},
    {"https://a.example/b?sv=1&sig=S3C&lr=3"},
    {"https://a.example/b?X-Amz-Signature=S3C"},
    {"https://x-access-token:S3C@a.example/b"},
    {"python", "-c", "os.environ['HF_TOKEN'] = S3C"},
    {"python", "-c", "run(['x', '--token', S3C, '--lr', '3'])"},
    {"curl", "-u", "S3C", "host"},
    {"sh", "-c", "curl -uS3C host; mysql -pS3C db"},
    {"aws", "configure", "set", "aws_secret_access_key", "S3C"},
    {"python", "-c", "token: str = S3C"},
    {"python", "-c", R"(os.environ.setdefault("WANDB_API_KEY", "S3C"))"},
    {"--bearer", "S3C", "--jwt", "S3C", "GH_PAT=S3C", "--openai_key", "S3C"},
    {"--model_args", "pretrained=a/b,token=S3C,dtype=half"},
    {"docker", "login", "-p", "S3C", "host"},
    {"HF_TOKEN_READ=S3C", "API_KEY_2=S3C", "NO_REPLY_PASSWORD=S3C", "--token-value", "S3C"},
};

Words with_secret_as(Words command, const std::string& text) {
  for (std::string& word : command) {
    for (size_t at = 0; (at = word.find("S3C")) != std::string::npos;) word.replace(at, 3, text);
  }
  return command;
}

TEST(MaskSecrets, HidesTheSecretAndNothingElse) {
  for (const Words& command : kCommandsWithSecrets) {
    const Words masked = with_secret_as(command, "***");
    EXPECT_EQ(mask_secrets(command), masked);
    EXPECT_EQ(mask_secrets(with_secret_as(command, "a+b/c==")), masked);
    EXPECT_EQ(mask_secrets(masked), masked);
  }
}

TEST(MaskSecrets, HidesAllOfASecretThatHasBlanksOrQuotes) {
  EXPECT_EQ(mask_secrets({"env", "DB_PASS=a b", R"({"secret":"a\" b","api_keys":["a","b"]})"}),
            (Words{"env", "DB_PASS=***", R"({"secret":"***","api_keys":***})"}));
  EXPECT_EQ(mask_secrets({"sh", "-c", R"(x --secret 'a'\ b "TOKEN=a b" y)"}),
            (Words{"sh", "-c", R"(x --secret *** "TOKEN=***" y)"}));
  EXPECT_EQ(mask_secrets({"--wrap=HF_TOKEN=a python x.py"}), (Words{"--wrap=HF_TOKEN=***"}));
}

TEST(MaskSecrets, KnowsIssuedTokensWithoutAName) {
  EXPECT_EQ(mask_secrets({"hf_MADEUP", "x=sk-proj-madeupmadeupmadeupmadeup", "f('ghp_MADEUP1')"}),
            (Words{"***", "x=***", "f('***')"}));
}

TEST(MaskSecrets, KeepsTheSettingsOfASweep) {
  const std::string line =
      "x --num_key_value_heads 8 max_token_len=512 --no-token train.py --no-auth fast "
      "--use-token train.py --eos_token </s> --pad_token_id 0 --sort-key loss --token-mixer attn "
      "--token-file t.txt --pass-rate 2 --sig 0.5 use_auth_token=True hf_DistilBert hf_GPT2_large "
      "--placeholder_token <cat> --initializer_token toy --class_token=1 --model_key llama "
      "--dataset_key c4 --monitor_key val/loss --prng_key 42 --num_pass 3 "
      "sk-learn --opts=key_dim=64,layers=12 --report_to wandb -p 80 -u 1000:1000 --max-tokens 5";
  const auto words = split(line, ' ');
  for (const Words& plain : {Words(words.begin(), words.end()), Words{"sh", "-c", line}})
    EXPECT_EQ(mask_secrets(plain), plain);
}

TEST(MaskSecrets, GivesAsManyArgumentsAsItIsGiven) {
  const Words pieces{"token", "--api-keys",  "=",      ":", " ", "\"", "'",
                     "\\",    "\n",          "://",    "@", "[", "]",  "{",
                     "?",     "wandb login", "Bearer", "a", ",", ";"};
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    Words command(1 + random() % 3);
    for (auto left = random() % 12; left > 0; --left)
      command[random() % command.size()] += pieces[random() % pieces.size()];
    ASSERT_EQ(mask_secrets(command).size(), command.size()) << shell_words(command);
  }
}

TEST(MaskSecrets, AKeyInAnErrorIsJudgedByTheWordBeforeAndByItsLooks) {
  for (const char* plain : {"KeyError: 'not in vocab; key: layer.0.weight'", "Unknown token: <pad>",
                            "Missing key: bert.LayerNorm.bias"}) {
    EXPECT_EQ(mask_output(plain, {}), plain);
  }
  EXPECT_EQ(mask_output("E: 'bad API key: hunter2'", {}), "E: 'bad API key: ***'");
  EXPECT_EQ(mask_output("E: ['--password', 'abc']", {}), "E: ['--password', '***']");
  EXPECT_EQ(mask_output("key: x7Qp2z, bad token: a1b2c3", {}), "key: ***, bad token: ***");
}

TEST(MaskSecrets, AMessageLosesOnlyTheArgumentsThatItQuotes) {
  EXPECT_EQ(without_secrets("unknown option --token=a; see a", {"x", "--token=a"}),
            "unknown option --token=***; see a");
  EXPECT_EQ(without_secrets("cannot read \"a\"", {"--token", "a"}), "cannot read \"***\"");
}

}  // namespace
}  // namespace gputape::sources
