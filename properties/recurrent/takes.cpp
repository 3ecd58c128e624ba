#include "properties/recurrent/takes.h"

namespace samebits::harness::recurrent {

Op op_named(std::string_view name) {
  const auto names = names_of(Op{});
  return static_cast<Op>(std::ranges::find(names, name) - names.begin());
}

std::vector<std::string> op_names() {
  const auto names = names_of(Op{});
  return {names.begin(), names.end()};
}

void describe(Fields& fields, Takes& takes) {
  fields.optional("dtypes", takes.dtypes);
  fields.optional("state_dtypes", takes.state_dtypes);
  fields.optional("key_dims", takes.key_dims, {4, kRecurrentMaxKeyDim});
  fields.optional("value_dims", takes.value_dims, {1, kRecurrentMaxValueDim});
  fields.optional("features", takes.features);
  fields.optional("working_dtype", takes.working_dtype);
  fields.optional("fast_key_dims", takes.fast_key_dims, {4, kRecurrentMaxKeyDim});
  if (takes.dtypes.empty() || contains(takes.dtypes, DType::kF32)) {
    fields.fail("dtypes", "must list bf16, f16 or both");
  }
  if (takes.state_dtypes.empty()) fields.fail("state_dtypes", "is empty");
  if (std::ranges::any_of(takes.key_dims, [](int size) { return size % 4 != 0; })) {
    fields.fail("key_dims", "must be multiples of 4");
  }
}

}  // namespace samebits::harness::recurrent
