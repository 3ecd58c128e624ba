// A serving engine's traffic: requests arrive, prefill in pieces, decode, verify, pause and leave.
#include <algorithm>

#include "properties/case/draw.h"
#include "properties/recurrent/generate.h"

namespace samebits::harness::recurrent {
namespace {

using draw::any_size;
using draw::between;
using draw::one_in;
using draw::one_of;

constexpr int kLongestPrompt = 1 << 14;
constexpr int kMostCopies = 4096;

Values draw_values() {
  Values values;
  if (one_in(2))
    values.pattern =
        one_of({Pattern::kRepeatedKeys, Pattern::kRepeatedKeys, Pattern::kSpecials, Pattern::kNan});
  if (one_in(4)) values.scale = one_of({0.0, 1e-20, 1e-4, 0.1, 8.0, 100.0, 1e20});
  values.wide_gates = one_in(3);
  return values;
}

class Scheduler {
 public:
  Scheduler(Spec& spec, const Takes& takes, const Budget& budget, int64_t work)
      : spec_(spec),
        takes_(takes),
        budget_(budget),
        left_(work),
        drafts_(one_of({2, 3, 4, 4, between(1, 9)})),
        is_decode_shaped_(can(Feature::kPadding) && one_in(spec.is_layer() ? 3 : 8)) {}

  void run() {
    // As engines are told to, in calls of this shape.
    if (is_decode_shaped_ && spec_.has_scan() && can(Feature::kChunked) && !one_in(4))
      spec_.options.numerics = Numerics::kRecurrent;
    const int steps =
        spec_.has_batch() ? one_of({1, 2, 3, 4, 6, static_cast<int>(any_size(24))}) : between(1, 2);
    for (int index = 0; index < steps && (index == 0 || left_ > 0); ++index) {
      add_step(left_ / one_of({steps - index, std::min(steps - index, 2)}));
    }
  }

 private:
  struct Live {
    int request;
    int pieces_left;  ///< Of its prompt.
  };

  [[nodiscard]] bool can(Feature feature) const { return spec_.has_batch() && takes_.has(feature); }
  [[nodiscard]] int64_t cost(const Row& row) const {
    return spec_.copies_of(row) * spec_.work_of(row, budget_);
  }

  void arrive(int64_t share) {
    Request request = {.seed = draw::seed(), .values = draw_values()};
    request.resumed = spec_.has_batch() && takes_.resumes && (!can(Feature::kReset) || one_in(2));
    if (request.resumed && can(Feature::kWriteSlots) && one_in(3)) request.prefix = between(1, 2);
    if (spec_.has_batch() && one_in(12)) request.slot = between(0, 9);
    const int64_t room =
        std::min<int64_t>(share / spec_.work_of({0}, budget_) / 2, kMostCopies - copies_);
    // Few cases have room for thousands of rows, so those mostly take it.
    if (room > kMostCopies / 2 || one_in(4))
      request.copies = static_cast<int>(one_in(2) ? std::max<int64_t>(room, 1) : any_size(room));
    copies_ += request.copies;
    int pieces = request.resumed && one_in(2) ? 0 : between(1, 2);
    if (!takes_.resumes) pieces = 1;
    live_.push_back({static_cast<int>(spec_.requests.size()), takes_.prefill ? pieces : 0});
    spec_.requests.push_back(request);
  }

  /// One token, the shape of a verify step, around the conv's width, around a tile or a rounding.
  [[nodiscard]] int draw_prompt(int most) const {
    const int boundary = one_of({4, 16, 32, 64, 64, 128});
    const int length =
        one_of({1, drafts_, between(1, 4), draw::near(boundary), draw::near(boundary),
                static_cast<int>(any_size(most)), between(most / 2, most)});
    return std::clamp(length, 1, most);
  }

  static void add_snapshots(Row& row) {
    for (int count = between(1, 3); count > 0; --count) {
      row.snapshots.push_back(std::min(
          one_of({0, row.tokens, 64, between(0, row.tokens), between(0, row.tokens)}), row.tokens));
    }
    std::ranges::sort(row.snapshots);
  }

  Row draw_short_row(Live& live) {
    Row row = {live.request, live.pieces_left > 0 ? RowKind::kPrefill : RowKind::kDecode};
    live.pieces_left = std::max(live.pieces_left - 1, 0);
    const bool may_be_long =
        row.kind == RowKind::kPrefill || (takes_.prefill && can(Feature::kWriteSlots));
    row.tokens = one_of({0, 1, 1, 1, may_be_long && spec_.copies_of(row) == 1 ? drafts_ : 1});
    row.move = can(Feature::kWriteSlots) && one_in(6);
    return row;
  }

  Row draw_row(Live& live, int64_t share) {
    if (is_decode_shaped_) return draw_short_row(live);
    Row row = {live.request};
    if (live.pieces_left > 0) {
      --live.pieces_left;
      const int64_t each = std::max<int64_t>(
          cost({live.request, RowKind::kPrefill, 2}) - cost({live.request, RowKind::kPrefill, 1}),
          1);
      row.kind = RowKind::kPrefill;
      row.tokens = draw_prompt(static_cast<int>(
          std::clamp<int64_t>(share / each, 1, kLongestPrompt / spec_.copies_of(row) + 1)));
    } else if (takes_.prefill && can(Feature::kSnapshots) && one_in(2)) {
      const int fewest = spec_.serving.speculation == Speculation::kWindow || !one_in(8) ? 1 : 0;
      row = {live.request, RowKind::kVerify, one_in(4) ? between(1, drafts_) : drafts_};
      row.accept = between(fewest, row.tokens);
      return cost(row) <= 2 * share ? row : Row{live.request};
    } else if (takes_.prefill && can(Feature::kWriteSlots) && one_in(8)) {
      row.tokens = drafts_;
    }
    if (can(Feature::kPadding) && one_in(10)) row.tokens = 0;
    row.move = can(Feature::kWriteSlots) && one_in(6);
    if (can(Feature::kSnapshots) && one_in(4)) add_snapshots(row);
    if (cost(row) > 2 * share) row.snapshots.clear();
    return row;
  }

  [[nodiscard]] bool has_more_tokens_than_rows(const Step& step) const {
    int64_t excess = 0;
    for (const Row& row : step.rows) excess += spec_.copies_of(row) * (row.tokens - 1);
    return excess > 0;
  }

  void add_step(int64_t share) {
    for (int count = live_.empty() ? between(1, 3) : between(0, 1); count > 0; --count)
      arrive(share / 2);
    Step step = {.graph = !one_in(4)};
    const auto add = [&](const Row& row) {
      left_ -= cost(row);
      step.rows.insert(draw::place_in(step.rows), row);
    };
    for (Live& live : live_) {
      const bool pauses = one_in(6) || cost({live.request}) > left_;
      if (step.rows.empty() || !pauses)
        add(draw_row(live, share / std::min<int64_t>(std::ssize(live_), between(1, 3))));
    }
    if (can(Feature::kPadding)) {
      for (int count = one_of({0, 0, 1, 2}); count > 0; --count)
        add({.tokens = std::min(one_of({0, 1, 1, drafts_, 6}), takes_.prefill ? INT32_MAX : 1)});
      if (!is_decode_shaped_ && one_in(4)) step.spare_tokens = between(1, 20);
    }
    while (is_decode_shaped_ && has_more_tokens_than_rows(step)) add({.tokens = 0});
    std::erase_if(live_, [&](const Live& live) {
      return live.pieces_left == 0 && (!takes_.resumes || one_in(3));
    });
    spec_.steps.push_back(std::move(step));
  }

  Spec& spec_;
  const Takes& takes_;
  const Budget& budget_;
  int64_t left_;
  int drafts_;
  /// No step has snapshots, or more tokens than rows. Launchers take such a call for one token a
  /// row, which it need not be.
  bool is_decode_shaped_;
  int copies_ = 0;
  std::vector<Live> live_;
};

}  // namespace

void draw_history(Spec& spec, const Takes& takes, const Budget& budget, int64_t work) {
  Scheduler(spec, takes, budget, work).run();
}

}  // namespace samebits::harness::recurrent
