#include "analysis/stacks/groups.hpp"

#include <gmock/gmock.h>

#include "support/made_stacks.hpp"

namespace gputape::analysis {
namespace {

using testing::ElementsAre;

std::vector<std::string> names_of_groups(const std::vector<StackGroup>& groups) {
  std::vector<std::string> names;
  names.reserve(groups.size());
  for (const StackGroup& group : groups) names.push_back(names_in(group, spans_hosts(groups)));
  return names;
}

Grouping grouping_of(const std::vector<Stack>& by_rank) {
  std::vector<ProcessStack> processes;
  for (const Stack& stack : by_rank) {
    const auto rank = static_cast<int>(processes.size());
    processes.push_back({{"node1", static_cast<std::uint32_t>(rank), rank}, Role::rank, stack});
  }
  return group_stacks(processes);
}

TEST(StackGroups, PutFirstTheRanksThatWaitForNoPeerHoweverMany) {
  const Grouping two = grouping_of({in_collective(), asleep()});
  EXPECT_THAT(names_of_groups(two.groups), ElementsAre("rank 1", "rank 0"));
  EXPECT_EQ(two.odd, 1);
  const Grouping most = grouping_of({in_collective(), in_loader(), in_loader(), in_loader()});
  EXPECT_THAT(names_of_groups(most.groups), ElementsAre("ranks 1-3", "rank 0"));
}

TEST(StackGroups, TakeALaterSynchronizationForAWaitForPeers) {
  EXPECT_THAT(names_of_groups(grouping_of({in_train(35, "item"), in_loader()}).groups),
              ElementsAre("rank 1", "rank 0"));
  const Stack unnamed = in_train(36, "run_backward");
  const Grouping found = grouping_of({unnamed, unnamed, unnamed, in_collective(), asleep()});
  EXPECT_THAT(names_of_groups(found.groups), ElementsAre("rank 4", "rank 3", "ranks 0-2"));
  EXPECT_EQ(found.odd, 1);
}

TEST(StackGroups, GoBySizeAmongCollectivesAndNameNobodyInATie) {
  const Stack barrier = in_collective(50, "barrier");
  const Grouping three = grouping_of({in_collective(), barrier, in_collective()});
  EXPECT_THAT(names_of_groups(three.groups), ElementsAre("rank 1", "ranks 0, 2"));
  EXPECT_EQ(three.odd, 1);
  EXPECT_EQ(grouping_of({in_collective(), barrier}).odd, 0);
}

TEST(StackGroups, AreNotSplitByPollingButAreByTheUsersLine) {
  const Stack checking =
      in_loader({{"/usr/lib/python3.11/multiprocessing/process.py", "is_alive", 165}});
  EXPECT_EQ(grouping_of({in_loader(), checking, in_loader({})}).groups.size(), 1);
  EXPECT_EQ(grouping_of({in_collective(30), in_collective(31)}).groups.size(), 2);
}

TEST(StackGroups, TellPlacesApartInsideOneCallOfATrainer) {
  const auto in_trainer = [](const std::string& function) {
    const std::string file = "/venv/lib/python3.11/site-packages/transformers/trainer.py";
    return in_train(7, "item", {{file, function, 5}, {file, "train", 2000}});
  };
  EXPECT_THAT(
      names_of_groups(
          grouping_of({in_trainer("step"), in_trainer("step"), in_trainer("evaluate")}).groups),
      ElementsAre("rank 2", "ranks 0, 1"));
}

TEST(LastStacks, JoinNodesWhosePathsDiffer) {
  StackedNode first(20);
  StackedNode second(20);
  second.host = "node2";
  first.rank(0, staying(in_collective()));
  first.rank(1, staying(in_collective()));
  second.rank(2, staying(in_collective(30, "all_reduce", "/scratch/7")));
  second.rank(3, staying(asleep()));
  TapeSet tapes = tape_set(first.reader(), second.reader());
  EXPECT_THAT(names_of_groups(last_stacks(tapes)),
              ElementsAre("rank 3 on node2", "ranks 0-2 on 2 nodes"));
}

TEST(LastStacks, ListRanksThenWorkersThenLaunchersAndDropThoseLongGone) {
  StackedNode node(100);
  node.has_ended = false;
  const Stack agent{{torch_file("distributed/run.py"), "main", 9, "sleep"}};
  const Stack worker{{torch_file("utils/data/_utils/worker.py"), "_worker_loop", 300}};
  node.threads = {{{1, 0, 1, true}, staying(agent)},
                  {{50, 1, 50, true, 0}, until(10, training())},
                  {{200, 100, 200, true, 0}, until(30, staying(worker))},
                  {{201, 100, 201, true, 0}, staying(worker)}};
  node.rank(0, until(11, staying({}), until(99.5, training(), staying(asleep()))));
  node.rank(1, until(20, staying(in_collective())));
  TapeSet tapes = tape_set(node.reader());
  const auto groups = last_stacks(tapes);
  EXPECT_THAT(names_of_groups(groups),
              ElementsAre("rank 0", "rank 1", "pid 201 of rank 0", "pid 1"));
  EXPECT_EQ(groups[0].frames, asleep());
}

}  // namespace
}  // namespace gputape::analysis
