// Shapes, batches and layouts. Sizes are drawn to fit the target's budget, so no draw is discarded.
#include "properties/topk/generate.h"

#include <algorithm>
#include <bit>

#include "properties/case/draw.h"

namespace samebits::harness::topk {
namespace {

using draw::any_size;
using draw::between;
using draw::one_in;
using draw::one_of;

constexpr int kLongestDrawn = 1 << 20;
constexpr int kMostRowsDrawn = 4096;
constexpr int kMostStepsDrawn = 3;
constexpr int kLongestHistoryDrawn = 6;

int draw_k(const Takes& takes) {
  if (!takes.drawn_ks().empty()) return one_of(takes.drawn_ks());
  const auto any = static_cast<int>(any_size(takes.max_k));
  return std::min(one_of({512, 1024, 2048, 2048, takes.max_k, any, any, any}), takes.max_k);
}

/// The longest row of a case.
int draw_longest(int k, int most, const Takes& takes) {
  const auto large = static_cast<int>(std::min<int64_t>(most, 4096 * any_size(most / 4096)));
  std::vector<int> choices = {
      draw::near(k + 1), static_cast<int>(any_size(most)),
      draw::near(static_cast<int>(std::bit_floor(static_cast<uint32_t>(large)))),
      between(large / 2, large), between(large / 2, large)};
  if (!takes.edges.empty()) choices.push_back(one_of(takes.edges).length);
  return std::min(one_of(choices), most);
}

/// The other rows: as long, about K, empty, negative, or anything in between.
int draw_length(int longest, int k) {
  const int length = one_of({longest, between(0, longest), static_cast<int>(any_size(longest)),
                             draw::near(k + between(0, 1)), between(-2, 2)});
  return std::min(length, longest);
}

View draw_view() { return one_in(2) ? View{} : draw::view(); }

/// Moves the last row of the largest step just past 2^31 or 2^32 elements.
void spread_far(Spec& spec) {
  int64_t rows = 0;
  for (const Step& step : spec.steps) rows = std::max(rows, spec.rows_of(step));
  if (rows < 2 || rows > 64) return;
  View& view = one_in(4) ? spec.layout.out : spec.layout.logits;
  view.transposed = false;
  view.row_gap = (int64_t{1} << between(31, 32)) / (rows - 1) + between(1, 3);
}

Extras draw_extras() {
  Extras extras = {.offsets = one_in(3), .indices = one_in(3), .values = one_in(3)};
  if (one_in(2)) {
    extras.page_size = one_of({1, 16, 64, 64, 256, between(1, 300)});
    extras.page_stride = one_in(2) ? 0 : extras.page_size * between(1, 61);
    extras.missing_pages = one_in(3);
  }
  // Few slots make requests take over each other's.
  if (one_in(2)) extras.slots = one_in(2) ? between(1, 4) : static_cast<int>(any_size(256));
  return extras;
}

/// All that does not depend on the size of the batch.
Spec draw_frame(const Takes& takes, const std::string& op, int k) {
  Spec spec;
  spec.header.op = op;
  spec.header.machine.seed = draw::seed();
  spec.geometry.dtype = one_in(2) ? takes.dtypes.front() : one_of(takes.dtypes);
  spec.geometry.k = k;
  spec.options.engine = one_of(takes.engines);
  if (takes.strided)
    spec.layout = {draw_view(), draw_view(), draw_view(), draw_view(), draw_view()};
  if (spec.is_decode() && takes.maxima() &&
      (spec.options.engine == TopkEngine::kBlockSkipping ? !one_in(8) : one_in(4))) {
    spec.options.maxima = one_of({Maxima::kExact, Maxima::kLoose});
  }
  if (takes.extras && one_in(2)) spec.extras = draw_extras();
  return spec;
}

/// A request of `rows` rows, the longest of which has `length` scores.
Request draw_request(const Spec& spec, const Takes& takes, int length, int rows, bool has_hints) {
  const Geometry& geometry = spec.geometry;
  Request request = {.seed = draw::seed(), .length = length};
  draw_scores(request, length, geometry, takes);
  if (spec.is_decode()) {
    request.length = length * geometry.compress_ratio + between(0, geometry.compress_ratio - 1);
    if (has_hints) request.hints = draw_hints(length);
  } else {
    request.tokens = one_of({1, rows, rows, between(1, rows)});
    request.start = one_in(3) ? 0 : between(0, std::max(geometry.width - std::max(length, 0), 0));
  }
  request.copies = std::max(rows / spec.rows_of(request), 1);
  if (request.copies > 1 && one_in(2))
    request.ragged = static_cast<int>(any_size(request.length + 2));
  return request;
}

bool draw_has_hints(const Spec& spec, const Takes& takes) {
  return spec.is_decode() && takes.hints() &&
         (spec.options.engine >= TopkEngine::kHinted ? !one_in(8) : one_in(2));
}

/// The first and third are long and the second is not, since a short row between long ones is what
/// leaves a persistent kernel with stale state.
void draw_requests(Spec& spec, const Takes& takes, int longest, int rows) {
  const int groups = std::max(rows / spec.geometry.next_n, 1);
  const int count = between(1, std::min(groups, 6));
  const bool has_hints = draw_has_hints(spec, takes);
  for (int id = 0; id < count; ++id) {
    const int length = id == 0 || id == 2 ? longest : draw_length(longest, spec.geometry.k);
    spec.requests.push_back(
        draw_request(spec, takes, length, groups / count * spec.geometry.next_n, has_hints));
  }
}

/// Later steps take some of the requests, in another order, a few tokens on.
void draw_steps(Spec& spec, int count) {
  for (int index = 1; index < count; ++index) {
    Step step = {.advance = between(0, spec.geometry.next_n), .graph = !one_in(4)};
    for (int id = 0; id < std::ssize(spec.requests); ++id) {
      if (!one_in(3)) step.batch.insert(draw::place_in(step.batch), id);
    }
    spec.steps.push_back(step);
    if (problem_with(spec)) spec.steps.back().advance = 0;  // A window has reached the row's end.
  }
}

void draw_length_rule(Spec& spec, const Takes& takes) {
  Geometry& geometry = spec.geometry;
  if (takes.drafts) geometry.next_n = one_in(2) ? 1 : between(2, 4);
  if (takes.compression) geometry.compress_ratio = one_of({1, 1, 4, between(2, 7)});
  if (takes.usual_ratio > 0) geometry.compress_ratio = takes.usual_ratio;
  spec.options.per_row_lengths = takes.per_row_lengths && one_in(5);
}

}  // namespace

Spec draw_spec(const Contract& contract, const Takes& takes, const std::string& op) {
  const Budget& budget = contract.budget;
  Spec spec = draw_frame(takes, op, draw_k(takes));
  Geometry& geometry = spec.geometry;
  if (!contract.profiles.empty()) spec.header.machine.profile = one_of(contract.profiles);
  if (spec.is_decode()) draw_length_rule(spec, takes);

  const bool is_largest = one_in(64);
  const bool is_history = !is_largest && spec.extras.slots > 0 && one_in(2);
  int steps = is_largest || one_in(2) ? 1 : between(2, kMostStepsDrawn);
  if (is_history) steps = between(2, kLongestHistoryDrawn);
  const int64_t step_work = (is_largest ? budget.work : budget.usual_work()) / steps;
  const auto widest = static_cast<int>(
      std::clamp<int64_t>(step_work / geometry.next_n - budget.row_cost - geometry.k, 1,
                          std::min(takes.max_width, kLongestDrawn)));
  const int longest = draw_longest(geometry.k, widest, takes);
  // An engine's rows are often far shorter than its buffer, and a decode length may exceed it.
  geometry.width =
      std::min(widest, longest + one_of({0, between(0, 300), between(0, 3 * longest)}));
  if (spec.is_decode() && one_in(12)) geometry.width = between(0, longest);
  if (one_in(6))
    spec.options.longest_row = one_of({longest, static_cast<int>(any_size(geometry.width))});

  const int64_t row_work = geometry.width + geometry.k + budget.row_cost;
  const int64_t most_rows = std::clamp<int64_t>(step_work / row_work, 1, kMostRowsDrawn);
  draw_requests(spec, takes, longest,
                static_cast<int>(is_largest || one_in(8) ? most_rows : any_size(most_rows)));
  draw_steps(spec, steps);
  // These scores keep about half of their winners from step to step.
  if (is_history) spec.requests[0].scores = {Pattern::kRealistic, -2.96, 1.68};
  if (takes.strided && one_in(8)) spread_far(spec);
  Layout& layout = spec.layout;
  for (View* view : {&layout.logits, &layout.lengths, &layout.hints, &layout.out, &layout.maxima})
    view->reversed = view->reversed && contract.negative_strides;
  return spec;
}

Spec draw_spec_at(const Edge& edge, const Takes& takes, const std::string& op) {
  Spec spec = draw_frame(takes, op, edge.k);
  spec.header.machine.profile = edge.profile;
  spec.geometry.width = edge.length;
  Request request = draw_request(spec, takes, edge.length, edge.rows, draw_has_hints(spec, takes));
  request.tokens = 1;
  request.copies = edge.rows;
  request.ragged = 0;
  spec.requests = {request};
  return spec;
}

}  // namespace samebits::harness::topk
