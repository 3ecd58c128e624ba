// A step as rows. A row holds all that its answer depends on, so properties regroup rows freely.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "properties/topk/spec.h"

namespace samebits::harness::topk {

struct Row {
  int request = -1;  ///< -1 for padding.
  uint32_t seed = 0;
  int token = 0;  ///< The draft in decode, or the request's token in prefill.
  int start = 0;
  /// Decode: the tokens up to and including this one. Prefill: the window's end minus its start.
  int64_t context = 0;

  auto operator<=>(const Row&) const = default;
};

struct Batch {
  std::vector<Row> rows;
  int next_n = 1;  ///< Each `next_n` rows in turn are the drafts of one request.

  [[nodiscard]] int size() const { return static_cast<int>(rows.size()); }
  [[nodiscard]] int groups() const { return size() / next_n; }
  /// Adds the rows of a request with `seq_len` tokens and no data.
  void add_padding(int64_t seq_len = 0);
};

std::vector<Batch> batches_of(const Spec& spec);

/// The length of one copy of a request, before any advance.
int64_t length_of_copy(const Request& request, uint32_t seed);

/// Whether a prefill window reaches outside the row.
bool is_bad(const Spec& spec, const Row& row);

/// How many scores compete.
int length_of(const Spec& spec, const Row& row);

}  // namespace samebits::harness::topk
