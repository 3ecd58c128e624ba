// The memory of an engine: every tensor of a schedule's calls, laid out as a case asks.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "properties/memory/buffer.h"
#include "properties/recurrent/operands.h"
#include "properties/recurrent/schedule.h"

namespace samebits::harness::recurrent {

class Storage {
 public:
  /// Poisons everything. Tensors have room for the largest call.
  Storage(Space& space, const Spec& spec, const Layout& layout, const Schedule& schedule,
          uint8_t poison, StateLayout state_layout);

  /// By the name that the target knows. States are [slots, heads, V, K] in any layout.
  [[nodiscard]] const std::map<std::string, Tensor>& tensors() const { return tensors_; }
  [[nodiscard]] const std::map<std::string, Buffer>& buffers() const { return buffers_; }

  /// Those that each call gets anew: metadata, inputs and the output.
  void poison_call_buffers();
  /// It lasts as long as the storage.
  Workspace add_workspace(size_t bytes);

 private:
  /// The tensor's own view if the layout has one, and else `usual`.
  [[nodiscard]] OwnView view_of(const std::string& name, const View& usual) const;
  Buffer& add_buffer(const std::string& name, DLDataType dtype, int64_t rows, int64_t columns,
                     View view, bool is_far);
  /// A parameter or a table, of one axis or two.
  void add_small(const std::string& name, DLDataType dtype, const std::vector<int64_t>& shape,
                 View view);
  /// Side by side in one buffer.
  void add_token_tensors(const std::string& name, const std::vector<Operand>& operands,
                         const View& usual);
  void add_inputs(const Spec& spec);
  void add_pools(const Spec& spec, StateLayout state_layout);
  void add_tables();

  Space& space_;
  Layout layout_;
  const Schedule& schedule_;
  uint8_t poison_;
  std::map<std::string, Buffer> buffers_;
  std::map<std::string, Tensor> tensors_;
  std::vector<Buffer*> call_buffers_;
};

inline std::string pool_name(bool is_conv, bool is_second) {
  return std::string(is_conv ? "conv_" : "") + (is_second ? "snapshots" : "state");
}

/// The same lines with fewer axes, where a slot is dense.
Tensor slots_of(const Tensor& pool);

}  // namespace samebits::harness::recurrent
