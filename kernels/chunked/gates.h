// One warp turns a step's gates into the decays within each run.
#pragma once

#include "kernels/chunked/stage.h"
#include "kernels/recurrent/scan_tile.h"

namespace samebits::recurrent::chunked {

using Run = Floats<kRunTokens>;

SB_DEVICE Run run_of(const Decays& decays, int token) {
  const float* first = &decays.own[token & -kRunTokens];
  return std::bit_cast<Run>(std::array{read_floats(first), read_floats(first + 4)});
}

/// Over the run's tokens after `from`, up to and with `to`. The latest comes first.
SB_DEVICE float decay_between(const Run& run, int from, int to) {
  float product = 1;
  SB_UNROLL
  for (int token = kRunTokens - 1; token >= 0; --token) {
    if (token > from && token <= to) product *= run[token];
  }
  return product;
}

template <class Rule>
SB_DEVICE float skip_of(const Rule& rule, const Step& step) {
  return rule.skip(fetch_all(rule.of_head(step.head)));
}

/// A lane has two tokens. Those past the step's last neither decay the state nor add to it.
class StepGates {
 public:
  template <class Rule>
  SB_DEVICE void find(const Rule& rule, const Step& step) {
    if (step.count <= 0) return;
    const auto head = fetch_all(rule.of_head(step.head));
    std::array<typename Rule::TokenBits, 2> bits;
    SB_UNROLL
    for (int half = 0; half < 2; ++half)
      bits[half] =
          fetch_all(rule.of_token(step.token + std::min(token(half), step.count - 1), step.head));
    SB_UNROLL
    for (int half = 0; half < 2; ++half) {
      const Gates gates = rule.gates(head, bits[half]);
      if (token(half) < step.count) gates_[half] = gates;
    }
  }

  /// Starts the gates of 64 tokens on their way to L2.
  template <class Rule>
  SB_DEVICE void prefetch(const Args<Rule>& args, int first, int head) const {
    SB_UNROLL
    for (int half = 0; half < 2; ++half) {
      SB_UNROLL
      for (const Element& element :
           args.rule.of_token(std::min(first + token(half), args.batch.tokens - 1), head))
        simt::prefetch(element.address);
    }
  }

  SB_DEVICE void write(Decays& decays) const {
    SB_UNROLL
    for (int half = 0; half < 2; ++half) decays.own[token(half)] = gates_[half].decay;
    simt::sync_warp();
    SB_UNROLL
    for (int half = 0; half < 2; ++half) {
      const int own = token(half);
      const Run run = run_of(decays, own);
      decays.entering[own] = decay_between(run, -1, own % kRunTokens);
      decays.gain[own] = gates_[half].gain;
      decays.leaving[own] = decay_between(run, own % kRunTokens, kRunTokens) * gates_[half].gain;
    }
  }

 private:
  [[nodiscard]] SB_DEVICE int token(int half) const { return lane_ + half * simt::kWarpSize; }

  int lane_ = simt::lane();
  std::array<Gates, 2> gates_ = {{{1, 0}, {1, 0}}};
};

}  // namespace samebits::recurrent::chunked
