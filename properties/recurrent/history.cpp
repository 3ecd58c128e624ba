#include "properties/recurrent/history.h"

#include <utility>

namespace samebits::harness::recurrent {

void History::add(Batch batch) {
  if (!batch.turns.empty()) batches.push_back(std::move(batch));
}

History history_of(const Spec& spec) {
  History history;
  std::vector<int> first_owner;
  for (const Request& request : spec.requests) {
    first_owner.push_back(static_cast<int>(history.owners.size()));
    for (int copy = 0; copy < request.copies; ++copy) {
      history.owners.push_back({request, static_cast<int>(first_owner.size()) - 1});
      history.owners.back().seed += copy;
    }
  }
  std::vector<int> kept(history.owners.size());
  for (const Step& step : spec.steps) {
    Batch batch = {{}, step.spare_tokens, step.graph, static_cast<int>(history.batches.size())};
    for (const Row& row : step.rows) {
      if (row.request < 0) batch.turns.push_back(padding(row.tokens));
      for (int copy = 0; row.request >= 0 && copy < spec.copies_of(row); ++copy) {
        const int owner = first_owner[row.request] + copy;
        const bool is_verify = row.kind == RowKind::kVerify;
        batch.turns.push_back({row, kept[owner], is_verify ? batch.step + 1 : 0});
        batch.turns.back().request = owner;
        kept[owner] += is_verify ? row.accept : row.tokens;
      }
    }
    history.add(std::move(batch));
  }
  return history;
}

Turn padding(int tokens, Defect defect) {
  return {{.kind = RowKind::kPrefill, .tokens = tokens}, 0, 0, defect};
}

Turn piece_of(const Turn& turn, int from, int to) {
  Turn piece = turn;
  piece.first += from;
  piece.tokens = to - from;
  piece.snapshots.clear();
  for (const int position : turn.snapshots) {
    if ((position > from || from == 0) && position <= to)
      piece.snapshots.push_back(position - from);
  }
  return piece;
}

}  // namespace samebits::harness::recurrent
