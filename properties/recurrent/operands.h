// The float tensors that each operator reads, apart from its pools.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "properties/recurrent/spec.h"

namespace samebits::harness::recurrent {

/// What a tensor means, whatever its operator calls it. Those up to `kB` have a line for each
/// token.
enum class Role : uint8_t {
  kX,
  kQuery,
  kKey,
  kValue,
  kZ,
  kA,
  kB,
  kConvWeight,
  kConvBias,
  kRate,
  kDtBias,
  kD,
  kNormWeight,
  kState,
  kWindow,
};

struct Operand {
  std::string name;
  Role role;
  DType dtype;
  std::vector<int64_t> shape;  ///< Without the tokens.

  [[nodiscard]] bool is_per_token() const { return role <= Role::kB; }
  [[nodiscard]] bool is_gate() const { return role == Role::kA || role == Role::kB; }
};

std::vector<Operand> operands_of(const Spec& spec);
/// The shape of one token's output.
std::vector<int64_t> out_shape_of(const Spec& spec);

}  // namespace samebits::harness::recurrent
