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

/// A lane has two tokens. Those past the step's last neither decay the state nor add to it.
template <class Rule>
class GateFinder {
 public:
  /// Steps mostly come `stride` tokens apart, so it starts the next one's loads on that guess.
  SB_DEVICE GateFinder(const Args<Rule>& args, int stride) : args_(args), stride_(stride) {}

  /// Also gives the step its `skip`.
  SB_DEVICE void find(Step& step) {
    if (step.head != head_) head_bits_ = fetch_all(args_.rule.of_head(step.head));
    if (step.head != head_ || step.token != first_) fetch(step.token, step.head);
    SB_UNROLL
    for (int half = 0; half < 2; ++half) {
      const Gates gates = args_.rule.gates(head_bits_, token_bits_[half]);
      gates_[half] = token(half) < step.count ? gates : Gates{1, 0};
    }
    step.skip = args_.rule.skip(head_bits_);
    fetch(step.token + stride_, step.head);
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

  SB_DEVICE void fetch(int first, int head) {
    first_ = first;
    head_ = head;
    SB_UNROLL
    for (int half = 0; half < 2; ++half)
      token_bits_[half] = fetch_all(
          args_.rule.of_token(std::min(first + token(half), args_.batch.tokens - 1), head));
  }

  const Args<Rule>& args_;
  int stride_;
  int lane_ = simt::lane();
  int first_ = 0;
  int head_ = -1;
  typename Rule::HeadBits head_bits_ = {};
  std::array<typename Rule::TokenBits, 2> token_bits_ = {};
  std::array<Gates, 2> gates_ = {};
};

}  // namespace samebits::recurrent::chunked
