// The generators must reach every kind of input that has broken such kernels, at GPU sizes.
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <cmath>
#include <functional>
#include <set>

#include "properties/topk/generate.h"
#include "properties/topk/shrink.h"
#include "tests/support/scores.h"

namespace samebits::harness::topk {
namespace {

constexpr Budget kGpuBudget = {1 << 28, 0};

std::vector<Spec> draw_many(const Budget& budget, int count) {
  Contract contract;
  contract.budget = budget;
  const Takes takes = {.dtypes = all_of<DType>(),
                       .engines = all_of<TopkEngine>(),
                       .per_row_lengths = true,
                       .strided = true,
                       .edges = {{"", 7, 3, 12345}},
                       .capacities = {5555}};
  std::vector<Spec> specs;
  for (int seed = 0; seed < count; ++seed) {
    const auto one = rc::gen::exec(
        [&] { return draw_spec(contract, takes, seed % 2 == 0 ? kDecode : kPrefill); });
    specs.push_back(one(rc::Random(seed)).value());
  }
  return specs;
}

TEST(Generators, EveryCaseIsValidWithinBudgetAndSurvivesItsFile) {
  for (const Budget& budget : {kGpuBudget, Budget{640 << 10, 40 << 10}}) {
    for (const Spec& spec : draw_many(budget, 1500)) {
      const std::string json = spec_json(spec, true);
      ASSERT_EQ(spec_json(parse_spec(json, "drawn", {}), true), json);
      ASSERT_LE(spec.work(budget), budget.work) << json;
    }
  }
}

TEST(Generators, ReachEveryKindOfCase) {
  const std::vector<Spec> specs = draw_many(kGpuBudget, 6000);
  const auto some = [&](const std::function<bool(const Spec&, const Request&)>& holds) {
    return std::ranges::any_of(specs, [&](const Spec& spec) {
      return std::ranges::any_of(spec.requests,
                                 [&](const Request& request) { return holds(spec, request); });
    });
  };
  EXPECT_TRUE(some([](auto& spec, auto&) { return spec.rows_of(spec.steps[0]) == 4096; }));
  EXPECT_TRUE(some(
      [](auto& spec, auto& request) { return !spec.is_decode() && request.length == 1 << 20; }));
  EXPECT_TRUE(
      some([](auto& spec, auto& request) { return !spec.is_decode() && request.length == 12345; }));
  EXPECT_TRUE(some([](auto& spec, auto& request) {
    return spec.geometry.k > 1000 && request.length == spec.geometry.k + 1;
  }));
  EXPECT_TRUE(some(
      [](auto& spec, auto& request) { return spec.geometry.next_n == 4 && request.length < 0; }));
  EXPECT_TRUE(
      some([](auto&, auto& request) { return request.tokens > 100 && request.start % 2 == 1; }));
  EXPECT_TRUE(
      some([](auto&, auto& request) { return request.ragged > 1000 && request.copies > 100; }));
  EXPECT_TRUE(some([](auto& spec, auto&) {
    return spec.layout.logits.extent(spec.rows_of(spec.steps[0]), 1) > UINT32_MAX;
  }));
  EXPECT_TRUE(some([](auto& spec, auto&) {
    const auto& all = spec.requests;
    return all.size() > 2 && all[0].length > 50'000 && all[1].length < 100 &&
           all[2].length > 50'000;
  }));
  EXPECT_TRUE(some([](auto&, auto& request) {
    return !request.marks.empty() && request.marks[0].values.pattern == Pattern::kConsecutive &&
           request.marks[0].place == Place::kLast && request.marks[0].count == 5556;
  }));
  for (const Pattern pattern : all_of<Pattern>()) {
    EXPECT_TRUE(some([&](auto&, auto& request) { return request.scores.pattern == pattern; }))
        << name_of(pattern);
  }
  for (const HintPattern pattern : all_of<HintPattern>()) {
    EXPECT_EQ(some([&](auto&, auto& request) { return request.hints.pattern == pattern; }),
              pattern != HintPattern::kRecorded);
  }
}

std::vector<float> row_of(const Request& request) {
  Spec spec;
  spec.header.op = kDecode;
  spec.geometry = {.k = 1, .width = request.length};
  spec.requests = {request};
  return test::scores_of(spec, batches_of(spec)[0].rows[0]);
}

TEST(Patterns, NormalIsStandardIntoItsTails) {
  const std::vector<float> scores = row_of({.length = 1 << 20});
  for (const double cut : {-3.0, -1.0, 0.0, 0.5, 2.0, 3.5}) {
    const double expected = std::erfc(cut / std::sqrt(2.0)) / 2 * (1 << 20);
    const auto above = std::ranges::count_if(scores, [&](float score) { return score > cut; });
    EXPECT_NEAR(static_cast<double>(above), expected, 4 * std::sqrt(expected)) << cut;
  }
}

TEST(Patterns, MarksLandWhereTheDocsSay) {
  const auto marked = [](const Mark& mark) {
    return row_of({.length = 8, .scores = {Pattern::kConstant}, .marks = {mark}});
  };
  const Values counting = {Pattern::kRamp, 1};
  EXPECT_THAT(marked({Place::kFirst, 2, 1, 1, 1, counting}),
              testing::ElementsAre(0, 1, 2, 0, 0, 0, 0, 0));
  EXPECT_THAT(marked({Place::kLast, 2, 1, 1, 1, counting}),
              testing::ElementsAre(0, 0, 0, 0, 0, 1, 2, 0));
  EXPECT_THAT(marked({Place::kComb, 3, 1, 2, 4, counting}),
              testing::ElementsAre(0, 1, 2, 0, 0, 3, 0, 0));
  EXPECT_THAT(marked({Place::kScattered, 3, 0, 1, 1, counting}),
              testing::UnorderedElementsAre(0, 0, 0, 0, 0, 1, 2, 3));
}

TEST(Patterns, ConsecutiveScoresRiseByOneBit) {
  for (const float first : {1.0F, -2.0F}) {
    EXPECT_THAT(row_of({.length = 2, .scores = {Pattern::kConsecutive, first}}),
                testing::ElementsAre(first, std::nextafter(first, INFINITY)));
  }
}

TEST(Shrinker, EveryChainEnds) {
  uint32_t turn = 0;
  for (Spec spec : draw_many({1 << 16, 4096}, 12)) {
    std::set<std::string> seen;
    for (auto next = simpler_specs(spec); !next.empty(); next = simpler_specs(spec)) {
      spec = next[++turn * 7919 % next.size()];
      ASSERT_TRUE(seen.insert(spec_json(spec, false)).second) << spec_json(spec, true);
    }
    EXPECT_EQ(spec.geometry.width, 0);
    EXPECT_EQ(spec.requests.size(), 1);
  }
}

}  // namespace
}  // namespace samebits::harness::topk
