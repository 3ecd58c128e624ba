// The recurrent operators on one row, in two ways: exactly as the kernels must compute them, and as
// the equations in fp64.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <vector>

#include "samebits/types.h"

namespace samebits::oracle {

enum class Rule : uint8_t { kNone, kGdn, kMamba2 };

/// Up to three stages in sequence: a conv, a recurrence and a norm. Empty parameters are absent.
struct Layer {
  DType dtype = DType::kBF16;
  DType state_dtype = DType::kF32;
  size_t heads = 0;
  size_t groups = 0;
  size_t value_dim = 0;
  size_t key_dim = 0;

  size_t width = 0;  ///< 0 for no conv.
  bool silu = true;
  std::vector<float> conv_weight = {};  ///< [channels, width]
  std::vector<float> conv_bias = {};

  Rule rule = Rule::kNone;
  bool is_chunked = false;  ///< Prefill rows are. The equations are the same.
  bool l2_norm = true;
  bool double_beta = false;
  bool takes_decays = false;  ///< A prepared gate is the decay, and not its log. For the reference.
  float scale = 0;            ///< 0 for 1 / sqrt(key_dim).
  bool softplus = true;
  float dt_min = -std::numeric_limits<float>::infinity();
  float dt_max = std::numeric_limits<float>::infinity();
  std::vector<float> rate = {};  ///< GDN's a_log, or Mamba2's a.
  std::vector<float> dt_bias = {};
  std::vector<float> d = {};

  size_t norm_size = 0;  ///< 0 for no norm.
  bool gate_first = false;
  float epsilon = 0;
  std::vector<float> norm_weight = {};
};

/// What the recurrence takes, each as [tokens, its channels]. Mamba2 calls them c, b, x, z and dt.
template <class Real>
struct ScanInputs {
  std::vector<Real> query = {};
  std::vector<Real> key = {};
  std::vector<Real> value = {};
  std::vector<Real> z = {};
  std::vector<Real> a = {};
  std::vector<Real> b = {};
};

struct Row : ScanInputs<float> {
  size_t tokens = 0;
  bool is_prefill = false;
  std::vector<float> x = {};       ///< The input of a conv, or of a norm on its own.
  std::vector<float> window = {};  ///< [channels, width - 1], or empty for zeros.
  std::vector<float> state = {};   ///< [heads, value_dim, key_dim], or empty for zeros.
  std::vector<size_t> cuts = {};   ///< Token counts after which the states are wanted.
};

template <class Real>
struct Outcome {
  std::vector<Real> out = {};
  std::vector<std::vector<Real>> states = {};  ///< For each cut, as are the windows.
  std::vector<std::vector<float>> windows = {};
  /// The reference met a value that the working types can barely hold, or not at all.
  bool is_extreme = false;
};

/// Calls the body for each index below a count, in any order or at once.
using ForEach = std::function<void(size_t, const std::function<void(size_t)>&)>;
void in_turn(size_t count, const std::function<void(size_t)>& body);

Outcome<float> exact(const Layer& layer, const Row& row, const ForEach& for_each = in_turn);

/// What the reference does wherever a kernel has to round.
struct Roundings {
  enum class Kind : uint8_t {
    kNone,
    kNearest,
    kRandom,  ///< An error of about that size, since a real one can be small by luck.
  };
  Kind kind = Kind::kNone;
  DType working = DType::kF32;  ///< The type of a kernel's intermediate values.
  uint32_t seed = 0;
  DType gates = DType::kF32;
  /// If not 0, decays come from differences of running sums of their logs over this many tokens.
  size_t chunk = 0;
  bool log1p = true;  ///< Otherwise softplus rounds 1 + exp(x) to fp32.
};

Outcome<double> reference(const Layer& layer, const Row& row, const Roundings& roundings = {},
                          const ForEach& for_each = in_turn);

}  // namespace samebits::oracle
