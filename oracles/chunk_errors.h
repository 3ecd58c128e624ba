// The errors of `chunked` numerics that a recurrence which rounds its operands does not have.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "oracles/rounder.h"

namespace samebits::oracle {

/// Chunks narrow the state, the scores, and u times the key's norming factor, which costs more than
/// other roundings where fp16 underflows. GDN also narrows T, whose rows are long if keys are
/// alike.
class ChunkErrors {
 public:
  struct OfLine {
    double u = 0;
    double out = 0;
  };

  ChunkErrors(const Layer& layer, Rounder& round) : layer_(layer), round_(round) {}

  void start_token(size_t token, std::span<const double> raw_key, const Doubles& key,
                   const Doubles& query, double decay, double gain) {
    const double key_size = std::sqrt(dot(key, key));
    key_factor_ = key_size > 0 ? key_size / std::sqrt(dot(raw_key, raw_key)) : 0;
    query_size_ = std::sqrt(dot(query, query));
    score_ = gain * query_size_ * key_size;
    gain_ = gain;
    place_ = static_cast<double>(token % 64);
    if (token % 64 == 0) traces_.clear();
    if (layer_.rule == Rule::kGdn) follow_traces(key, decay);
  }

  OfLine of_line(std::span<const double> state, double value, double prediction) {
    const DType dtype = layer_.dtype;
    const double residual = value - prediction;
    const auto error_of = [&](DType type, double size) { return round_.to(type, size) - size; };
    // T is narrowed, and an error made in finding it, in fp16, is multiplied by T again.
    const double mixed = mixing_ * std::hypot(value, prediction);
    const double of_mixing = error_of(dtype, mixed) + error_of(DType::kF16, mixing_) * mixed;
    OfLine errors = {gain_ * (of_mixing + round_.range_error(dtype, residual)),
                     residual * round_.range_error(dtype, score_, place_ + 1)};
    errors.out += query_size_ * round_.range_error(dtype, std::sqrt(dot(state, state)));
    if (key_factor_ > 0)
      errors.u += round_.range_error(dtype, gain_ * residual * key_factor_) / key_factor_;
    return errors;
  }

 private:
  /// The entries of T's row are what the key reads of each earlier token's trace.
  void follow_traces(const Doubles& key, double decay) {
    double squares = 0;
    for (Doubles& trace : traces_) {
      const double entry = decay * dot(trace, key);
      squares += entry * entry;
      for (size_t index = 0; index < key.size(); ++index)
        trace[index] = decay * trace[index] - gain_ * entry * key[index];
    }
    mixing_ = std::sqrt(squares);
    for (double& element : traces_.emplace_back(key)) element *= gain_;
  }

  const Layer& layer_;
  Rounder& round_;
  std::vector<Doubles> traces_;  ///< What is left in the state of a unit value at each token.
  double mixing_ = 0;            ///< The norm of T's row, without its 1.
  double key_factor_ = 0;
  double query_size_ = 0;
  double score_ = 0;
  double gain_ = 0;
  double place_ = 0;
};

}  // namespace samebits::oracle
