#include "kernels/recurrent/call_check.h"

#include <algorithm>
#include <cinttypes>
#include <cstdlib>
#include <limits>

#include "kernels/recurrent/probes.h"

namespace samebits::recurrent {
namespace {

constexpr auto kInvalid = Status::Code::kInvalidArgument;
constexpr std::array kShapeNames = {"shape[0]", "shape[1]", "shape[2]", "shape[3]"};
constexpr std::array kStrideNames = {"strides[0]", "strides[1]", "strides[2]", "strides[3]"};
constexpr float kLargest = std::numeric_limits<float>::max();
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr std::array kTypeSets = {"none", "f32",      "bf16",      "f32, bf16",
                                  "f16",  "f32, f16", "bf16, f16", "f32, bf16, f16"};

Status type_error(DType dtype, unsigned allowed) {
  const char* given = dtype <= DType::kF16 ? kTypeSets[only(dtype)] : "unknown";
  return Status::error(kInvalid, "dtype is %s; allowed: %s", given, kTypeSets[allowed & kAnyType]);
}

}  // namespace

CallCheck::CallCheck(const char* anchor_name, const void* anchor, bool is_empty)
    : is_empty_(is_empty) {
  if (is_empty) return;
  if (const Status found = device_of(anchor, device_); !found.ok()) {
    add(Status::error(found.code(), "%s.data: %s", anchor_name, found.message()));
  }
}

void CallCheck::any_array(const char* name, const AnyArray& array, unsigned dtypes,
                          std::span<const Extent> extents, bool is_output) {
  if (!ok()) return;
  ArgumentCheck check;
  if (array.dtype > DType::kF16 || (only(array.dtype) & dtypes) == 0) {
    check.add(type_error(array.dtype, dtypes));
  }
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    check.in_range(kShapeNames[axis], array.shape[axis], extents[axis].low, extents[axis].high);
    check.stride(kStrideNames[axis], array.strides[axis]);
  }
  if (check.ok() && !is_empty_ && array.shape[0] > 0) {
    check.pointer("data", array.data, size_of(array.dtype), device_);
    if (is_output) check.distinct_elements("strides", array.shape, array.strides);
  }
  add_within(name, check);
}

void CallCheck::table(const char* name, const Matrix<const void>& table, size_t alignment,
                      Extent rows, Extent columns) {
  if (!ok()) return;
  ArgumentCheck check;
  check.in_range("rows", table.rows, rows.low, rows.high);
  check.in_range("columns", table.columns, columns.low, columns.high);
  if (check.ok()) {
    const int64_t longest = kMaxTableExtent / 2 / std::max<int64_t>(table.rows, 1);
    check.in_range("stride", table.row_stride, -longest, longest);
    const int64_t widest = kMaxTableExtent / 2 / std::max<int64_t>(table.columns, 1);
    check.in_range("column_stride", table.column_stride, -widest, widest);
  }
  if (!is_empty_) check.pointer("data", table.data, alignment, device_);
  add_within(name, check);
}

void CallCheck::matrix(const char* name, const Matrix<const int32_t>& matrix, Extent rows,
                       Extent columns) {
  table(name, {matrix.data, matrix.rows, matrix.columns, matrix.row_stride, matrix.column_stride},
        sizeof(int32_t), rows, columns);
}

void CallCheck::status_word(const uint32_t* status) {
  if (status != nullptr && !is_empty_) pointer("status", status, sizeof(*status), device_);
}

void CallCheck::real(const char* name, float value, float low, float high) {
  if (value >= low && value <= high) return;
  add(Status::error(kInvalid, "%s is %g; allowed: %g to %g", name, value, low, high));
}

void CallCheck::apart(const char* output_name, const void* output, const char* input_name,
                      const void* input) {
  if (is_empty_ || output == nullptr || output != input) return;
  add(Status::error(kInvalid, "%s.data is %p; allowed: memory apart from %s", output_name, output,
                    input_name));
}

void CallCheck::batch(const RecurrentBatch& batch) {
  const int64_t rows = batch.read_slots.size;
  vector("read_slots", batch.read_slots, {0, kRecurrentMaxRows});
  if (!ok()) return;
  if (batch.offsets.size != rows + 1) {
    add(Status::error(kInvalid,
                      "offsets.size is %" PRId64 "; allowed: 1 more than read_slots.size, which is "
                      "%" PRId64,
                      batch.offsets.size, rows));
  }
  vector("offsets", batch.offsets, rows + 1);
  optional_vector("write_slots", batch.write_slots, rows);
  optional_vector("has_state", batch.has_state, rows);
  optional_vector("is_prefill", batch.is_prefill, rows);
  optional_vector("is_verify", batch.is_verify, rows);
  const int64_t snapshots = batch.snapshot_slots.columns;
  if (snapshots != 0)
    matrix("snapshot_slots", batch.snapshot_slots, rows, {0, kRecurrentMaxSnapshots});
  if (batch.snapshot_positions.data != nullptr) {
    matrix("snapshot_positions", batch.snapshot_positions, rows, snapshots);
  }
  status_word(batch.status);
  in_range("longest_row", batch.longest_row, 0, INT32_MAX);
}

void CallCheck::dense_slots(const char* name, const Output<4>& pool) {
  if (!ok()) return;
  ArgumentCheck check;
  const std::array<int64_t, 4> dense = dense_strides(pool.shape);
  for (size_t axis = 1; axis < dense.size(); ++axis) {
    if (pool.shape[axis] == 1) continue;
    check.equals(kStrideNames[axis], pool.strides[axis], dense[axis], "a slot is dense");
  }
  add_within(name, check);
}

void CallCheck::log(const StatePools& pools) {
  const auto [slots, heads, value_dim, key_dim] = pools.state.shape;
  const Matrix<int32_t>& log = pools.log;
  if (pools.state.dtype != DType::kF32) {
    add(Status::error(kInvalid, "state.dtype is %s; allowed with a log: f32",
                      kTypeSets[only(pools.state.dtype)]));
  }
  equals("log.rows", log.rows, slots, "the state's slots");
  equals("log.column_stride", log.column_stride, 1, "a slot is dense");
  stride("log.row_stride", log.row_stride);
  if (!ok()) return;
  const int64_t groups = Log::groups_of(pools);
  if (groups < 1 || heads % groups != 0 ||
      log.columns != log_words(heads, groups, value_dim, key_dim)) {
    add(Status::error(kInvalid, "log.columns is %" PRId64 "; allowed: what log_words gives",
                      log.columns));
  } else if (slots > 1 && (log.row_stride % 4 != 0 || std::abs(log.row_stride) < log.columns)) {
    add(Status::error(
        kInvalid, "log.row_stride is %" PRId64 "; allowed: a multiple of 4 that keeps slots apart",
        log.row_stride));
  }
  if (!is_empty_) pointer("log.data", log.data, 16, device_);
}

void CallCheck::log_fits(const RecurrentBatch& batch, const StatePools& pools, int64_t groups) {
  if (!ok()) return;
  const auto [slots, heads, value_dim, key_dim] = pools.state.shape;
  if (pools.log.data != nullptr) {
    equals("log.columns", pools.log.columns, log_words(heads, groups, value_dim, key_dim),
           "log_words");
  } else if (batch.is_verify.data != nullptr) {
    add(Status::error(kInvalid, "is_verify is given with no log; allowed: both, or snapshots"));
  }
}

void CallCheck::pools(const StatePools& pools) {
  const auto& [state, snapshots, given_log] = pools;
  const auto [slots, heads, value_dim, key_dim] = state.shape;
  array("state", state, kAnyType,
        {kAnySlots, {1, kRecurrentMaxHeads}, {1, kRecurrentMaxValueDim}, {4, kRecurrentMaxKeyDim}});
  if (ok()) in_range("state: heads * V", heads * value_dim, 1, kRecurrentMaxChannels / 2);
  if (key_dim % 4 != 0) {
    add(Status::error(kInvalid, "state.shape[3] is %" PRId64 "; allowed: a multiple of 4",
                      key_dim));
  }
  dense_slots("state", state);
  if (given_log.data != nullptr && ok()) log(pools);
  if (snapshots.data == nullptr) return;
  array("snapshots", snapshots, only(state.dtype), {kAnySlots, heads, value_dim, key_dim});
  dense_slots("snapshots", snapshots);
}

void CallCheck::conv(const Conv& conv, const Input<2>& x, const RecurrentBatch& batch) {
  const int64_t rows = batch.read_slots.size;
  const int64_t channels = x.shape[1];
  array("conv.weight", conv.weight, kAnyType, {channels, {kConvMinWidth, kConvMaxWidth}});
  if (!ok()) return;
  optional_array("conv.bias", conv.bias, kAnyType, {channels});
  const Extent columns = {conv.weight.shape[1] - 1, kRecurrentMaxSnapshots};
  array("conv.state", conv.state, only(x.dtype) | only(DType::kF32),
        {kAnySlots, channels, columns});
  optional_array("conv.snapshots", conv.snapshots, only(conv.state.dtype),
                 {kAnySlots, channels, columns});
  optional_vector("conv.offsets", conv.offsets, rows);
  optional_vector("conv.slots", conv.slots, rows);
  if (batch.is_verify.data != nullptr &&
      (conv.offsets.data != nullptr || conv.slots.data != nullptr))
    add(Status::error(
        kInvalid,
        "is_verify is given with conv.offsets or conv.slots; allowed: either way to keep drafts"));
}

void CallCheck::norm(const Norm& norm, int64_t groups, int64_t size) {
  if (!ok()) return;
  in_range("the norm's group size", size, 1, kNormMaxGroupSize);
  const int64_t given = norm.weight.shape[0];
  if (given != size) equals("norm.weight.shape[0]", given, groups * size, "or one group's size");
  array("norm.weight", norm.weight, kAnyType, {given});
  real("norm.epsilon", norm.epsilon, 0, kLargest);
}

void CallCheck::rule(const GdnRule& rule, int64_t tokens, int64_t heads) {
  array("a", rule.a, kAnyType, {tokens, heads});
  array("b", rule.b, kAnyType, {tokens, heads});
  if (rule.a_log.data != nullptr || rule.dt_bias.data != nullptr) {
    array("a_log", rule.a_log, kAnyType, {heads});
  }
  optional_array("dt_bias", rule.dt_bias, kAnyType, {heads});
  real("scale", rule.scale, -kLargest, kLargest);
}

void CallCheck::rule(const Mamba2Rule& rule, int64_t tokens, int64_t heads) {
  array("dt", rule.dt, kAnyType, {tokens, heads});
  array("a", rule.a, kAnyType, {heads});
  optional_array("d", rule.d, kAnyType, {heads});
  optional_array("dt_bias", rule.dt_bias, kAnyType, {heads});
  real("dt_min", rule.dt_min, -kInfinity, kLargest);
  real("dt_max", rule.dt_max, rule.dt_min, kInfinity);
}

void CallCheck::grouping(const char* name, int64_t groups, int64_t heads) {
  if (groups > 0 && heads % groups == 0) return;
  add(Status::error(kInvalid,
                    "%s is %" PRId64 "; allowed: a divisor of the state's %" PRId64 " heads", name,
                    groups, heads));
}

bool has_no_work(const CallCheck& check, RecurrentPlan* launched) {
  if (!check.ok()) return true;
  if (!check.is_empty()) return false;
  SB_PROBE("recurrent.launch.no_rows");
  if (launched != nullptr) *launched = {"none", "the batch is empty"};
  return true;
}

}  // namespace samebits::recurrent
