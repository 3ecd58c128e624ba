#include "properties/recurrent/storage.h"

#include <algorithm>
#include <set>

namespace samebits::harness::recurrent {
namespace {

/// With more, the gaps would be short enough to be watched, and that would touch gigabytes.
constexpr int64_t kMostFarLines = 1 << 14;

}  // namespace

Storage::Storage(Space& space, const Spec& spec, const Layout& layout, const Schedule& schedule,
                 uint8_t poison, StateLayout state_layout)
    : space_(space), layout_(layout), schedule_(schedule), poison_(poison) {
  space.together([&] {
    add_inputs(spec);
    add_token_tensors("out", {{"out", Role::kX, spec.geometry.dtype, out_shape_of(spec)}},
                      layout.out);
    if (!spec.has_batch()) return;
    add_pools(spec, state_layout);
    add_tables();
  });
}

void Storage::poison_call_buffers() {
  space_.together([&] {
    for (Buffer* buffer : call_buffers_) buffer->poison(poison_);
  });
}

Workspace Storage::add_workspace(size_t bytes) {
  const Buffer& buffer = add_buffer("workspace", kUint8, 1, static_cast<int64_t>(bytes), {}, false);
  tensors_["workspace"] = buffer.matrix();
  return {buffer.matrix().data, bytes};
}

OwnView Storage::view_of(const std::string& name, const View& usual) const {
  const auto own = std::ranges::find(layout_.own, name, &OwnView::tensor);
  return own != layout_.own.end() ? *own : OwnView{name, usual, layout_.head_gap};
}

Buffer& Storage::add_buffer(const std::string& name, DLDataType dtype, int64_t rows,
                            int64_t columns, View view, bool is_far) {
  if (layout_.staggered) view.row_gap += 8 * std::ssize(buffers_);
  if (is_far && rows > 1 && rows <= kMostFarLines) {
    view.transposed = false;
    // A multiple of 8 keeps the alignment, and so the kernel.
    view.row_gap += ((int64_t{1} << layout_.far_bits) / (rows - 1) + 8) / 8 * 8;
  }
  Buffer& buffer = buffers_.try_emplace(name, space_, dtype, rows, columns, view).first->second;
  buffer.poison(poison_);
  return buffer;
}

void Storage::add_small(const std::string& name, DLDataType dtype,
                        const std::vector<int64_t>& shape, View view) {
  const bool is_matrix = shape.size() == 2;
  view = view_of(name, view).view;
  if (layout_.staggered && !is_matrix) view.column_stride += static_cast<int>(buffers_.size());
  const Buffer& buffer =
      add_buffer(name, dtype, is_matrix ? shape[0] : 1, shape.back(), view, false);
  tensors_[name] = is_matrix ? buffer.matrix() : buffer.vector();
}

void Storage::add_token_tensors(const std::string& name, const std::vector<Operand>& operands,
                                const View& usual) {
  const OwnView own = view_of(name, usual);
  const auto head_pitch = [&](const Operand& operand) {
    return operand.shape.back() + own.head_gap;
  };
  const auto columns_of = [&](const Operand& operand) {
    return operand.shape.size() == 1 ? operand.shape[0] : operand.shape[0] * head_pitch(operand);
  };
  int64_t columns = 0;
  for (const Operand& operand : operands) columns += columns_of(operand);
  const DType dtype = operands.front().dtype;
  const bool is_far = layout_.far == Far::kTokens && !operands.front().is_gate();
  Buffer& buffer =
      add_buffer(name, dlpack_type(dtype), schedule_.most_tokens, columns, own.view, is_far);
  call_buffers_.push_back(&buffer);

  const int64_t stride = buffer.matrix().strides[1];
  auto* data = static_cast<std::byte*>(buffer.matrix().data);
  for (const Operand& operand : operands) {
    Tensor tensor = {data, dlpack_type(dtype), {schedule_.most_tokens}, buffer.matrix().strides};
    tensor.shape.insert(tensor.shape.end(), operand.shape.begin(), operand.shape.end());
    if (operand.shape.size() == 2)
      tensor.strides = {tensor.strides[0], head_pitch(operand) * stride, stride};
    tensors_[operand.name] = tensor;
    if (schedule_.most_tokens > 0) data += columns_of(operand) * stride * size_of(dtype);
  }
}

void Storage::add_inputs(const Spec& spec) {
  std::map<std::string, std::vector<Operand>> together;
  for (const Operand& operand : operands_of(spec)) {
    if (operand.is_per_token()) {
      const char* fused = operand.is_gate() ? "the gates" : "the activations";
      // A saved call's gates may differ in type.
      const bool joins =
          layout_.fused && (!together.contains(fused) || together[fused][0].dtype == operand.dtype);
      together[joins ? fused : operand.name].push_back(operand);
      continue;
    }
    add_small(operand.name, dlpack_type(operand.dtype), operand.shape, layout_.weights);
  }
  for (const auto& [name, operands] : together) {
    add_token_tensors(name, operands,
                      operands.front().is_gate() ? layout_.gates : layout_.activations);
  }
}

void Storage::add_pools(const Spec& spec, StateLayout state_layout) {
  const Geometry& geometry = spec.geometry;
  const auto add = [&](const char* name, int64_t slots, DType dtype, int64_t size) -> Tensor& {
    const bool is_far = layout_.far == Far::kSlots;
    return tensors_[name] = add_buffer(name, dlpack_type(dtype), slots, size,
                                       view_of(name, layout_.pools).view, is_far)
                                .matrix();
  };
  const auto add_state = [&](const char* name, int64_t slots) {
    Tensor& pool = add(name, slots, geometry.state_dtype, spec.state_size());
    pool.shape = {slots, geometry.heads, geometry.value_dim, geometry.key_dim};
    pool.strides = {pool.strides[0], int64_t{geometry.value_dim} * geometry.key_dim,
                    geometry.key_dim, 1};
    if (state_layout == StateLayout::kKV)
      pool.strides = {pool.strides[0], pool.strides[1], 1, geometry.value_dim};
  };
  const auto add_conv = [&](const char* name, int64_t slots, int64_t columns) {
    const int64_t channels = spec.in_channels();
    Tensor& pool = add(name, slots, spec.conv_state_dtype(), channels * columns);
    pool.shape = {slots, channels, columns};
    pool.strides = {pool.strides[0], columns, 1};
    if (layout_.conv_channels_last) pool.strides = {pool.strides[0], 1, channels};
  };
  if (spec.has_scan()) add_state("state", schedule_.slots);
  if (schedule_.logging.is_on) {
    const int64_t words =
        log_words(geometry.heads, geometry.groups, geometry.value_dim, geometry.key_dim);
    const View aligned = {.row_gap = layout_.pools.row_gap / 4 * 4,
                          .reversed = layout_.pools.reversed};
    tensors_["log"] =
        add_buffer("log", kInt32, schedule_.slots, words, aligned, layout_.far == Far::kSlots)
            .matrix();
  }
  if (spec.has_conv())
    add_conv("conv_state", schedule_.slots, geometry.width - 1 + schedule_.spare_conv_columns);
  if (schedule_.second_pool_slots == 0) return;
  if (spec.has_scan()) add_state("snapshots", schedule_.second_pool_slots);
  if (spec.has_conv()) add_conv("conv_snapshots", schedule_.second_pool_slots, geometry.width - 1);
}

/// Only those that some call needs, so that simple histories make the usual call.
void Storage::add_tables() {
  std::set<std::string> needed;
  for (const Call& call : schedule_.calls) {
    for (const auto& [name, table] : tables_of(schedule_, call)) {
      if (!table.is_default) needed.insert(name);
    }
  }
  for (const std::string& name : needed) {
    DLDataType dtype = name == "has_state" || name.starts_with("is_") ? kUint8 : kInt32;
    if (name == "offsets" && layout_.wide_offsets) dtype = kInt64;
    std::vector<int64_t> shape = {schedule_.most_rows + (name == "offsets" ? 1 : 0)};
    if (name.starts_with("snapshot")) shape.push_back(schedule_.snapshot_columns);
    add_small(name, dtype, shape, layout_.metadata);
    call_buffers_.push_back(&buffers_.at(name));
  }
}

Tensor slots_of(const Tensor& pool) {
  if (pool.shape.size() < 4 || pool.strides[3] != 1) return pool;
  return {pool.data,
          pool.dtype,
          {pool.shape[0], pool.shape[1] * pool.shape[2] * pool.shape[3]},
          {pool.strides[0], 1}};
}

}  // namespace samebits::harness::recurrent
