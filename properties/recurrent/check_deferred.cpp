// Whether a log makes any difference to a history.
#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "properties/case/refusals.h"
#include "properties/recurrent/checks.h"

namespace samebits::harness::recurrent {
namespace {

/// The case's last requests go on for long enough to fill a log, each at its own pace. Then some
/// meet what must see a log's entries: a prompt or a move.
class Sequel {
 public:
  explicit Sequel(const Subject& subject)
      : takes_(subject.takes()),
        history_(subject.history()),
        random_(subject.spec().header.machine.seed) {
    for (const Batch& batch : history_.batches) {
      for (const Turn& turn : batch.turns) {
        if (turn.request >= 0) kept_[turn.request] = turn.first + kept_of(turn);
      }
    }
    constexpr size_t kMostRequests = 3;
    while (kept_.size() > kMostRequests) kept_.erase(kept_.begin());
  }

  History told() && {
    const bool speculates = one_in(2) && takes_.has(Feature::kSnapshots);
    const int steps = speculates ? kLogEntries / 2 + 2 : kLogEntries + 3;
    for (int step = 0; step < steps; ++step) {
      Batch batch = {.step = history_.batches.back().step};
      for (auto& [owner, kept] : kept_) {
        if (step == 0 && owner != kept_.begin()->first && one_in(2)) continue;
        Row row = step + 2 == steps ? last_but_one() : usual(speculates);
        if (step + 1 == steps && row.kind == RowKind::kDecode) row.move = may_move();
        const int salt = row.kind == RowKind::kVerify ? kMaxSteps + 1 + step : 0;
        batch.turns.push_back({row, kept, salt});
        batch.turns.back().request = owner;
        kept += kept_of(row);
      }
      history_.add(std::move(batch));
    }
    return std::move(history_);
  }

 private:
  static int kept_of(const Row& row) {
    return row.kind == RowKind::kVerify ? row.accept : row.tokens;
  }
  int up_to(int most) { return static_cast<int>(random_() % (most + 1)); }
  bool one_in(int odds) { return up_to(odds - 1) == 0; }

  bool may_move() { return !one_in(3) && takes_.has(Feature::kWriteSlots); }

  Row usual(bool speculates) {
    if (!speculates || one_in(4)) return {};
    const int tokens = one_in(4) ? 1 + up_to(kLogEntries - 1) : 4;
    return {.kind = RowKind::kVerify, .tokens = tokens, .accept = 1 + up_to(tokens - 1)};
  }

  Row last_but_one() {
    Row row = {.move = one_in(3) && takes_.has(Feature::kWriteSlots)};
    if (one_in(2)) row = {.kind = RowKind::kPrefill, .tokens = 2 + up_to(8), .move = row.move};
    return row;
  }

  const Takes& takes_;
  History history_;
  std::mt19937 random_;
  std::map<int, int> kept_;  ///< Tokens, by owner.
};

/// Too many drafts, or a slot past the pool, are reported and change no state.
void check_bad_drafts(const Subject& subject, Setup setup) {
  const StatusWord status(subject.trial());
  setup.status = status.tensor();
  setup.logging = {true, true, 1};
  History history = {{subject.history().owners.front()}, {}};
  history.owners[0].prefix = 0;
  history.add({{{{.request = 0, .kind = RowKind::kPrefill, .tokens = kLogEntries + 1}}}});
  history.add({{{{.request = 0, .kind = RowKind::kVerify}, kLogEntries + 1}}});
  Engine engine(subject.trial(), subject.spec(), history, setup);
  if (!engine.schedule().accepts) return;

  Call call = engine.schedule().calls.front();
  ScheduledRow& row = call.rows.front();
  row.logs_drafts = true;
  row.turn.accept = row.turn.tokens;
  row.flush_slot = engine.schedule().slots;
  row.turn.request = -1;
  row.turn.defect = Defect::kWriteSlot;
  row.is_arrival = false;
  row.saves.clear();
  subject.expect_fillers(subject.play(
      engine, {call}, [&](Engine&, const Call&) { call_in_frame(subject, engine, call); }));
  status.expect(kStatusBadSlot);
}

}  // namespace

bool check_deferred(Subject& subject) {
  const Spec& spec = subject.spec();
  if (!subject.can_log() || subject.history().owners.empty() || subject.history().batches.empty())
    return false;
  const History history = Sequel(subject).told();
  Setup setup = subject.setup();
  const Trace expected = subject.run(history, setup);

  const uint32_t seed = spec.header.machine.seed;
  constexpr std::array kFlushPeriods = {INT32_MAX, INT32_MAX, 12, 4};
  setup.layout = spec.layout;
  setup.logging = {true, seed / 4 % 4 != 1, kFlushPeriods.at(seed % 4), seed / 64 % 2 == 0};
  const bool replays =
      seed / 16 % 4 == 1 && subject.trial().target().has_graphs() && subject.can_pad();
  Engine engine(subject.trial(), spec, history, setup);
  const Trace actual =
      replays ? play_in_graph(subject, engine)
              : subject.play(engine, engine.schedule().calls, [&](Engine&, const Call& call) {
                  call_in_frame(subject, engine, call);
                });
  subject.expect_same(
      expected, actual, "a log changes the result",
      fmt::format("the last requests went on for {} more steps, and actual had a log{}",
                  history.batches.size() - subject.history().batches.size(),
                  replays ? " and a graph" : ""));
  if (subject.promises(Property::kReject)) check_bad_drafts(subject, subject.setup());
  return true;
}

}  // namespace samebits::harness::recurrent
