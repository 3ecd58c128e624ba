#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <vector>

#include "properties/memory/space.h"
#include "properties/target/arguments.h"
#include "properties/topk/batch.h"

namespace samebits::harness::topk {

/// The scores of a case's rows. Each row is made once, in the target's memory, and kept on the host
/// too: a case uses it dozens of times.
class Scores {
 public:
  Scores(Space& space, const Spec& spec, NanRule nan) : space_(space), spec_(spec), nan_(nan) {}

  /// Makes those that it does not have yet.
  void make(const std::vector<Row>& rows);
  /// Of a row that has been made: those that compete, widened, and with a NaN that ranks lowest
  /// as -infinity. Any thread may ask.
  [[nodiscard]] std::vector<float> of(const Row& row) const;
  /// As it is stored, of a row that has been made.
  [[nodiscard]] uint32_t bits_at(const Row& row, int position) const;
  /// Writes each row's window of `logits`, and nothing else.
  void fill(const Batch& batch, const Tensor& logits);

 private:
  struct Block {
    Allocation there;
    std::vector<std::byte> here;
  };
  struct Place {
    const Block* block;
    int64_t first;  ///< In elements.
  };

  Space& space_;
  const Spec& spec_;
  NanRule nan_;
  std::deque<Block> blocks_;
  std::map<Row, Place> places_;
};

}  // namespace samebits::harness::topk
