#include "analysis/stacks/sites.hpp"

#include <gmock/gmock.h>

#include "support/torch_stacks.hpp"

namespace gputape::analysis {
namespace {

Activity activity_of(const Stack& stack) {
  StackTable table;
  return Sites(table).of(table.add(stack)).activity;
}

std::string site_text(const Stack& stack) {
  return std::string(activity_name(activity_of(stack))) + ": " +
         place_and_call_of(location_in(stack));
}

TEST(Sites, NameTheUsersInnermostFrameAndTheCallBelowIt) {
  EXPECT_EQ(site_text(in_transform()), "loader: augment (train.py:12)");
  EXPECT_EQ(site_text(waiting_for_workers()),
            "loader: train (train.py:40), in DataLoader.__next__");
  EXPECT_EQ(site_text(in_save()), "save: keep (train.py:25), in torch.save");
  EXPECT_EQ(site_text(in_barrier()), "collective: train (train.py:51), in torch.barrier");
  EXPECT_EQ(site_text(in_import()), "import: <module> (train.py:3), in import");
  EXPECT_EQ(site_text(below_loop(
                44, {python_frame("socket.py", "readinto", "recv_into"),
                     package_frame("requests/api.py", "post"), own_frame("notify", 30)})),
            "blocked: notify (train.py:30), in requests.post");
  EXPECT_EQ(
      site_text(below_loop(41, {package_frame("torch/_dynamo/convert_frame.py", "_compile"),
                                package_frame("torch/_dynamo/eval_frame.py", "compile_wrapper")})),
      "compile: train (train.py:41), in torch.compile_wrapper");
}

TEST(Sites, TellTheHostsWaitsForTheGpu) {
  for (const char* call : {"item", "cpu", "tolist", "to", "float", "_cuda_synchronize"})
    EXPECT_EQ(activity_of(in_loop(45, call)), Activity::gpu_wait) << call;
  // A logger that is handed a tensor, and print(loss).
  EXPECT_EQ(activity_of(below_loop(44, {package_frame("wandb/util.py", "json_friendly", "item"),
                                        package_frame("wandb/sdk/wandb_run.py", "log")})),
            Activity::gpu_wait);
  EXPECT_EQ(activity_of(below_loop(44, {package_frame("torch/_tensor_str.py", "__init__")})),
            Activity::gpu_wait);
  // A transform's tensors are on the host.
  Stack transform = in_transform();
  transform.front().call = "numpy";
  EXPECT_EQ(activity_of(transform), Activity::loader);
}

TEST(Sites, GoByAFunctionsNameOnlyWhereItBlocks) {
  EXPECT_EQ(activity_of(below_loop(44, {own_frame("log_metrics", 32, "sleep")})), Activity::logger);
  EXPECT_EQ(activity_of(below_loop(44, {own_frame("log_prob", 32, "exp")})), Activity::python);
  EXPECT_EQ(activity_of(below_loop(44, {own_frame("catalog", 32, "read")})), Activity::blocked);
}

TEST(Sites, AreNotMisledByWhatLiesAboveTheUsersCode) {
  // A notebook's cell runs under an event loop, and a module may train as it is imported.
  EXPECT_EQ(site_text({{"/tmp/ipykernel_7/123.py", "<module>", 4},
                       python_frame("asyncio/base_events.py", "_run_once"),
                       package_frame("ipykernel_launcher.py", "<module>")}),
            "python: <module> (123.py:4)");
  EXPECT_EQ(activity_of({own_frame("<module>", 9),
                         {"<frozen importlib._bootstrap>", "_load", 1},
                         {"/home/ann/main.py", "<module>", 1}}),
            Activity::python);
}

TEST(Sites, TakeTheStartedPackageForTheUsersWhereThereIsNoOther) {
  EXPECT_EQ(site_text({package_frame("torch/nn/modules/linear.py", "forward", "linear"),
                       package_frame("tuner/model.py", "step"),
                       package_frame("tuner/cli.py", "main"),
                       {"/env/bin/tuner", "<module>", 8}}),
            "python: step (tuner/model.py:7), in torch.forward");
  EXPECT_EQ(site_text({{"<string>", "<module>", 1, "sleep"}}),
            "blocked: <module> (<string>:1), in sleep");
}

TEST(Sites, KnowLibrariesWhereverTheyAreInstalled) {
  for (const char* file :
       {"/usr/lib/python3/dist-packages/torch/a.py", "/usr/lib64/python3.9/queue.py",
        "<frozen runpy>", "/src/pytorch/torch/nn/modules/module.py",
        "/tmp/torchinductor_ann/ab/c.py", "<eval_with_key>.3"}) {
    EXPECT_FALSE(is_users_file(file)) << file;
  }
  for (const char* file :
       {"train.py", "/home/ann/torch/train.py", "/home/ann/bin/train.py", "<stdin>", ""})
    EXPECT_TRUE(is_users_file(file)) << file;
}

}  // namespace
}  // namespace gputape::analysis
