// Rows and hints of the kinds that have broken top-K kernels.
#include <algorithm>

#include "kernels/topk/sampling.h"
#include "properties/case/draw.h"
#include "properties/topk/generate.h"

namespace samebits::harness::topk {
namespace {

using draw::between;
using draw::one_in;
using draw::one_of;

struct RowShape {
  int length;
  int k;
  DType dtype;
  const std::vector<int>& capacities;
};

/// How many scores stand out: a few, about K, about a candidate buffer's worth, or any share.
int draw_count(const RowShape& row) {
  switch (between(0, 4)) {
    case 0: return static_cast<int>(draw::any_size(128));
    case 1: return draw::near(row.k);
    case 2: return between(0, 2 * row.k);
    case 3: return draw::near(row.capacities.empty() ? 4096 : one_of(row.capacities));
    default: return between(0, row.length);
  }
}

Mark draw_mark(const RowShape& row, const Values& values) {
  return {.place = one_of({Place::kLast, Place::kLast, Place::kFirst, Place::kScattered}),
          .count = draw_count(row),
          .values = values};
}

/// Usual, narrow, tiny, huge and arbitrary ranges.
Values draw_spread() {
  const Pattern pattern = one_of({Pattern::kNormal, Pattern::kUniform, Pattern::kRamp});
  switch (between(0, 5)) {
    case 0: return {pattern, 0, one_of({1.0, -1.0})};
    case 1: return {pattern, one_of({1.0, 10.0, 100.0, -100.0}), one_of({0.245, 0.01, 1e-4})};
    case 2: return {pattern, 0, one_of({1e-9, 1e-37, 1e-42})};
    case 3: return {pattern, 0, one_of({1e6, 1e30, 3e38})};
    case 4: return {pattern, 0, draw::finite_float()};
    default: return {pattern, draw::finite_float(), draw::finite_float()};
  }
}

void draw_realistic(Request& request) {
  request.scores = one_in(4) ? Values{Pattern::kRelu, one_of({0.0, -2.0, -3.0})}
                             : Values{Pattern::kRealistic, one_of({-0.75, -2.96, -4.51}), 1.75};
}

void draw_plateau(Request& request, const RowShape& row) {
  request.scores = one_of<Values>({{Pattern::kConstant, one_of({0.0, 1.0, -1.0})},
                                   {Pattern::kZeros},
                                   {Pattern::kLevels, -1, static_cast<double>(draw::any_size(64))},
                                   {Pattern::kUniform, -2}});
  if (one_in(2)) request.marks.push_back(draw_mark(row, {Pattern::kConstant, 100}));
  if (!one_in(4)) request.marks.push_back(draw_mark(row, {Pattern::kUniform, 101, 100}));
}

/// Distinct scores that share any coarse bin, rising so that the winners come last.
void draw_near_ties(Request& request, const RowShape& row) {
  const int span = row.dtype == DType::kF32 ? row.length : one_of({16, 256, 4096});
  const Values rising = {Pattern::kConsecutive,
                         one_in(4) ? draw::finite_float() : one_of({8.0, 1.0, 0.0, -1.0}),
                         static_cast<double>(std::max(row.length / std::max(span, 1), 1))};
  if (one_in(2)) {
    request.scores = rising;
  } else {
    request.scores = {Pattern::kNormal, -20};
    request.marks = {draw_mark(row, rising)};
  }
}

void draw_specials(Request& request, const RowShape& row) {
  const auto special = [] {
    return Values{
        one_of({Pattern::kInfinity, Pattern::kMinusInfinity, Pattern::kNan, Pattern::kZeros,
                Pattern::kSubnormal, Pattern::kSpecials, Pattern::kBits})};
  };
  request.scores = one_in(2) ? special() : Values{};
  for (int marks = between(0, 2); marks > 0; --marks) {
    request.marks.push_back(draw_mark(row, one_in(3) ? Values{} : special()));
  }
}

/// The positions that the sampler reads tell it the opposite of what the rest hold.
void draw_misleading(Request& request, const RowShape& row) {
  using samebits::topk::Sampling;
  const Sampling sampling = Sampling::of(std::max(row.length, Sampling::kMinSize));
  const int samples = between(1, 2);  // The second lies halfway between the runs of the first.
  const int size = samples * sampling.size;
  request.marks = {{.place = Place::kComb,
                    .count = one_in(2) ? size : static_cast<int>(draw::any_size(size)),
                    .run = Sampling::kRun,
                    .period = sampling.spacing / samples,
                    .values = {one_of({Pattern::kNormal, Pattern::kConstant}),
                               one_of({-100.0, -1.0, 1.0, 100.0})}}};
}

}  // namespace

void draw_scores(Request& request, int length, const Geometry& geometry, const Takes& takes) {
  const RowShape row = {std::max(length, 0), geometry.k, geometry.dtype, takes.capacities};
  request.scores = {};
  request.marks = {};
  switch (between(0, 6)) {
    case 0: break;
    case 1: request.scores = draw_spread(); break;
    case 2: draw_realistic(request); break;
    case 3: draw_plateau(request, row); break;
    case 4: draw_near_ties(request, row); break;
    case 5: draw_specials(request, row); break;
    default: draw_misleading(request, row);
  }
}

Hints draw_hints(int length) {
  const auto pattern =
      static_cast<HintPattern>(between(0, static_cast<int>(HintPattern::kRecorded) - 1));
  if (pattern != HintPattern::kConstant) return {pattern};
  return {pattern, one_of({0, -1, length / 2, length - 1, length})};
}

}  // namespace samebits::harness::topk
