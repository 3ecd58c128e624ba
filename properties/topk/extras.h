// The optional arguments of a case's calls, and what the calls must make of them.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "properties/topk/call.h"

namespace samebits::harness::topk {

/// It lasts through the steps as an engine would: a request keeps its slot of the prior while it is
/// in each batch, and the next to come takes that slot over as it is.
class ExtrasModel {
 public:
  explicit ExtrasModel(const Spec& spec);

  /// Adds the tensors and options to a call of the next batch.
  void join(const Batch& batch, Call& call);

  /// What `out` must hold, for the winners of the batch that joined last.
  [[nodiscard]] Indices mapped(const Indices& winners) const;
  /// Moves the prior past that batch.
  void record(const Indices& winners);
  [[nodiscard]] const Indices& prior() const { return prior_; }

 private:
  /// A copy of one of the case's requests, and how often the batch has had it before.
  using Identity = std::tuple<int, uint32_t, int>;

  void find_requests(const Batch& batch);
  void deal_slots();
  void make_page_table();

  const Spec& spec_;
  std::vector<Identity> requests_;
  Indices row_requests_;
  Indices offsets_;
  int64_t pages_ = 0;
  Indices page_table_;
  Indices slots_;
  std::map<Identity, int> held_;
  Indices prior_;
};

}  // namespace samebits::harness::topk
