#include <gmock/gmock.h>

#include <set>

#include "fuzz/breeder.h"
#include "fuzz/cover.h"
#include "fuzz/crew.h"
#include "properties/format/files.h"
#include "properties/parallel.h"
#include "properties/target/target.h"

namespace samebits::fuzz {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

TEST(Breeder, EveryDescendantIsANewCaseThatCanBeReadBack) {
  const Target target(resource("../targets/emulator.so"));
  const Breeder breeder(target.contract(), {});
  rc::Random random(1);
  std::set<std::string> operators;
  int children = 0;
  for (int line = 0; line < 60; ++line) {
    CasePtr parent = breeder.fresh(random.split());
    const CasePtr mate = breeder.fresh(random.split());
    operators.insert(parent->header().op);
    for (int generation = 0; generation < 20; ++generation) {
      const CasePtr child =
          breeder.child_of(*parent, generation % 3 == 0 ? mate.get() : nullptr, random.split());
      if (!child) continue;
      ++children;
      ASSERT_NE(child->json(), parent->json());
      ASSERT_EQ(parse_case(child->json(), "a child", {})->json(), child->json());
      parent = child;
    }
  }
  EXPECT_EQ(operators.size(), operator_names().size());
  EXPECT_GT(children, 600);
}

TEST(Breeder, GivesTheSameCasesToManyThreads) {
  const Target target(resource("../targets/emulator.so"));
  const Breeder breeder(target.contract(), {});
  std::vector<std::string> cases(400);
  parallel_for(cases.size(), 8,
               [&](size_t seed) { cases[seed] = breeder.fresh(rc::Random(seed))->json(); });
  for (size_t seed = 0; seed < cases.size(); ++seed)
    ASSERT_EQ(cases[seed], breeder.fresh(rc::Random(seed))->json());
}

TEST(CoveringSet, KeepsEveryFeatureAndPrefersLessWork) {
  EXPECT_THAT(
      covering_set({{{1, 2}, 5}, {{1, 2, 3}, 9}, {{1, 2, 3}, 2}, {{4}, 7}, {{}, 0}, {{3}, 1}}),
      UnorderedElementsAre(2, 3));
}

TEST(Crews, UseEveryGpuThatWasGiven) {
  const std::vector<std::string> gpus = gpu_names("GPU-1a,3,-1,2", 2);
  EXPECT_THAT(gpus, ElementsAre("GPU-1a", "3"));
  EXPECT_THAT(gpu_names(nullptr, 2), ElementsAre("0", "1"));

  const auto crews = crews_for({.library = "", .most_bytes = 1000}, 15, gpus, true);
  ASSERT_EQ(crews.size(), 2);
  EXPECT_EQ(crews[0].lanes + crews[1].lanes, 15);
  EXPECT_EQ(crews[1].gpu, "3");
  EXPECT_EQ(crews[1].most_bytes, 500);
  EXPECT_EQ(crews_for({}, 4, gpus, false).size(), 4);
}

TEST(Picture, MarksOnlyTheBlocksThatDiffer) {
  const Picture picture =
      picture_of("", 2, 128, [](size_t index) { return index == 0 || index >= 254; });
  EXPECT_EQ(picture.differing, 3);
  EXPECT_THAT(picture.lines, ElementsAre("5" + std::string(63, '0'), std::string(63, '0') + "9"));
}

}  // namespace
}  // namespace samebits::fuzz
