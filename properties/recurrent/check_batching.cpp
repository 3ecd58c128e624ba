// Whether a request's bits depend on how it is batched, cut up or speculated on.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "properties/recurrent/checks.h"

namespace samebits::harness::recurrent {
namespace {

/// Each batch becomes as many as its longest row has pieces.
History cut_into(const History& whole,
                 const std::function<std::vector<Turn>(const Turn&)>& pieces_of) {
  History history = {whole.owners, {}};
  for (const Batch& batch : whole.batches) {
    std::vector<Batch> parts;
    for (const Turn& turn : batch.turns) {
      const std::vector<Turn> pieces = turn.request < 0 ? std::vector{turn} : pieces_of(turn);
      parts.resize(std::max(parts.size(), pieces.size()), {.step = batch.step});
      for (size_t index = 0; index < pieces.size(); ++index)
        parts[index].turns.push_back(pieces[index]);
    }
    for (Batch& part : parts) history.add(std::move(part));
  }
  return history;
}

History only(const History& all, int owner) {
  History history = {all.owners, {}};
  for (Batch batch : all.batches) {
    std::erase_if(batch.turns, [&](const Turn& turn) { return turn.request != owner; });
    batch.spare_tokens = 0;
    history.add(std::move(batch));
  }
  return history;
}

/// The first row's owner, and one of those with the shortest row: a decode, if there is one.
std::set<int> owners_to_isolate(const History& history) {
  std::vector<Turn> turns;
  for (const Batch& batch : history.batches) {
    std::ranges::copy_if(batch.turns, std::back_inserter(turns),
                         [](const Turn& turn) { return turn.request >= 0 && turn.tokens > 0; });
  }
  if (turns.empty()) return {};
  return {turns.front().request,
          std::ranges::min(turns | std::views::reverse, {}, &Turn::tokens).request};
}

/// In reverse, in other slots, and beside a prompt that is all NaN.
History among_others(const Subject& subject) {
  History history = subject.history();
  for (Owner& owner : history.owners) owner.slot = -1;
  for (Batch& batch : history.batches) std::ranges::reverse(batch.turns);
  const auto stranger = static_cast<int>(history.owners.size());
  const Takes& takes = subject.takes();
  history.owners.push_back({{.values = {Pattern::kNan}, .resumed = takes.resumes}, -1});
  std::vector<Turn>& last = history.batches.back().turns;
  last.insert(last.begin() + std::ssize(last) / 2,
              {takes.prefill ? Row{stranger, RowKind::kPrefill, 5} : Row{stranger}});
  std::vector<Turn>& first = history.batches.front().turns;
  if (subject.can_pad()) first.insert(first.begin(), padding(takes.prefill ? 2 : 1));
  return history;
}

/// Where a row may be cut with no change to its bits, or 0.
int cut_in(const Subject& subject, const Turn& turn) {
  if (turn.kind == RowKind::kVerify || turn.tokens < 2 || !subject.takes().resumes) return 0;
  const Spec& spec = subject.spec();
  const uint32_t choice = spec.header.machine.seed + turn.request + turn.first;
  const bool keeps_to_chunks = turn.kind == RowKind::kPrefill &&
                               (spec.geometry.state_dtype != DType::kF32 || subject.is_chunked());
  if (spec.has_scan() && (keeps_to_chunks || !subject.takes().has(Feature::kSplitAnywhere))) {
    const int period = std::max(kChunkTokens, subject.takes().roundings.chunk);
    const int chunks = (turn.tokens - 1) / period;
    return chunks == 0 ? 0 : static_cast<int>(choice % chunks + 1) * period;
  }
  const std::array cuts = {1, turn.tokens - 1,
                           static_cast<int>(choice / 3 % (turn.tokens - 1)) + 1};
  return cuts.at(choice % 3);
}

bool expect_cuts_agree(Subject& subject) {
  bool has_cut = false;
  const bool kinds_agree = subject.spec().geometry.state_dtype == DType::kF32 &&
                           !subject.is_chunked() && subject.takes().has(Feature::kSplitAnywhere) &&
                           subject.takes().has(Feature::kWriteSlots);
  const History cut = cut_into(subject.history(), [&](const Turn& turn) {
    const int at = cut_in(subject, turn);
    if (at == 0) return std::vector{turn};
    has_cut = true;
    std::vector pieces = {piece_of(turn, 0, at), piece_of(turn, at, turn.tokens)};
    if (kinds_agree && pieces[1].tokens <= kMaxDrafts) pieces[1].kind = RowKind::kDecode;
    return pieces;
  });
  return has_cut && subject.expect_same(subject.baseline(), subject.run(cut, subject.setup()),
                                        "the result depends on where a prompt is cut",
                                        "actual is from rows cut in two");
}

/// In a chunk, a later token's NaN or infinity makes earlier outputs NaN. So where the last call
/// has cut a chunk short, the whole row's NaNs say nothing.
void adopt_later_nans(const Subject& subject, const Trace& whole, Trace& cut) {
  const size_t chunk = kChunkTokens * subject.spec().out_channels();
  for (size_t index = 0; index < cut.rows.size(); ++index) {
    Words& out = cut.rows[index].out;
    const RowTrace& longer = whole.rows[index];
    if (longer.row.turn.kind != RowKind::kPrefill || longer.out.size() == out.size()) continue;
    for (size_t element = out.size() / chunk * chunk; element < out.size(); ++element) {
      if (std::isnan(widened(longer.out[element], subject.dtype_of(Part::kOut))))
        out[element] = longer.out[element];
    }
  }
}

/// Ends the history at its first snapshots, with those rows cut there.
bool expect_snapshots_agree(Subject& subject) {
  History history = {subject.history().owners, {}};
  for (Batch batch : subject.history().batches) {
    bool has_snapshot = false;
    for (Turn& turn : batch.turns) {
      if (turn.snapshots.empty()) continue;
      has_snapshot = true;
      turn.tokens = turn.snapshots[(subject.spec().header.machine.seed + turn.request) %
                                   turn.snapshots.size()];
      turn.snapshots.clear();
    }
    history.add(std::move(batch));
    if (!has_snapshot) continue;
    Trace cut = subject.run(history, subject.setup());
    if (subject.is_chunked()) adopt_later_nans(subject, subject.baseline(), cut);
    return subject.expect_same(subject.baseline(), cut,
                               "a snapshot differs from the final state of the row cut there",
                               "expected is the snapshot");
  }
  return false;
}

History with_decodes(const History& history) {
  return cut_into(history, [](const Turn& turn) {
    if (turn.kind != RowKind::kVerify) return std::vector{turn};
    std::vector<Turn> decodes;
    for (int token = 0; token < turn.accept; ++token) {
      decodes.push_back(piece_of(turn, token, token + 1));
      decodes.back().kind = RowKind::kDecode;
    }
    return decodes;
  });
}

/// Copies of one request verify the same drafts. Each accepts another count, and decodes on.
History every_count(const Subject& subject, const Turn& verify) {
  const int drafts = std::min(verify.tokens, 4);
  Owner owner = subject.history().owners[verify.request];
  owner.resumed = true;
  History history = {{}, {{}, {}}};
  for (int accept = subject.spec().serving.speculation == Speculation::kWindow ? 1 : 0;
       accept <= drafts; ++accept) {
    const auto copy = static_cast<int>(history.owners.size());
    history.owners.push_back(owner);
    history.batches[0].turns.push_back({{copy, RowKind::kVerify, drafts, accept}, 0, 1});
    history.batches[1].turns.push_back({{copy}, accept});
  }
  return history;
}

}  // namespace

bool check_alone(Subject& subject) {
  const std::string kind = "the result depends on the rest of the batch";
  const Trace& together = subject.baseline();
  for (const int owner : owners_to_isolate(subject.history())) {
    subject.expect_same(together, subject.run(only(subject.history(), owner), subject.setup()),
                        kind, "actual is from the request alone");
  }
  Setup setup = subject.setup();
  setup.slot_shuffle = 3;
  return subject.expect_same(
      together, subject.run(among_others(subject), setup), kind,
      "actual is from the rows in reverse, in other slots, beside a prompt of NaNs");
}

bool check_split(Subject& subject) {
  const bool has_cuts = expect_cuts_agree(subject);
  return expect_snapshots_agree(subject) || has_cuts;
}

bool check_verify(Subject& subject) {
  const std::string kind = "verifying drafts differs from plain decodes";
  for (const Batch& batch : subject.history().batches) {
    for (const Turn& turn : batch.turns) {
      if (turn.kind != RowKind::kVerify || turn.tokens == 0) continue;
      const Trace& verified = subject.baseline();
      subject.expect_same(subject.run(with_decodes(subject.history()), subject.setup()), verified,
                          kind, "expected is from decodes of the accepted tokens");
      const History counts = every_count(subject, turn);
      const Trace decoded = subject.run(with_decodes(counts), subject.setup());
      return subject.expect_same(
          decoded, subject.run(counts, subject.setup()), kind,
          "copies of the request accept each count in turn, and then decode once");
    }
  }
  return false;
}

}  // namespace samebits::harness::recurrent
