// The order of operations of `chunked` numerics, as docs/chunked.md promises it.
#include <algorithm>
#include <array>
#include <span>

#include "oracles/exact.h"
#include "oracles/matrix.h"

namespace samebits::oracle {
namespace {

constexpr size_t kChunk = 64;
constexpr size_t kBlock = 16;
constexpr size_t kRun = 8;
using ByToken = std::array<float, kChunk>;

size_t padded(size_t count, size_t unit) { return (count + unit - 1) / unit * unit; }

Dense narrowed(const Dense& matrix, DType dtype) {
  return matrix.mapped([&](float value, size_t, size_t) { return rounded(value, dtype); });
}

/// `start` times the factors from `first` up to `end`, the last first.
float product_of(std::span<const float> factors, size_t first, size_t end, float start = 1) {
  for (size_t index = end; index > first; --index) start *= factors[index - 1];
  return start;
}

/// Products of a chunk's decays. Those within a run are formed first.
class Decays {
 public:
  explicit Decays(const ByToken& own) : own_(own) {
    for (size_t run = 0; run < totals_.size(); ++run) totals_[run] = entering((run + 1) * kRun - 1);
  }

  /// From the start of the token's run, and to its end.
  [[nodiscard]] float entering(size_t i) const { return product_of(own_, i / kRun * kRun, i + 1); }
  [[nodiscard]] float leaving(size_t j) const {
    return product_of(own_, j + 1, padded(j + 1, kRun));
  }
  [[nodiscard]] float within_run(size_t j, size_t i) const {
    return product_of(own_, j + 1, i + 1);
  }
  /// From the start of a run up to and with token i.
  [[nodiscard]] float reach(size_t run, size_t i) const {
    return product_of(totals_, run, i / kRun, entering(i));
  }
  [[nodiscard]] float after_run_of(size_t j) const {
    return product_of(totals_, j / kRun + 1, totals_.size());
  }

 private:
  ByToken own_;
  std::array<float, kChunk / kRun> totals_ = {};
};

/// (I - N)^-1 for one block on the diagonal, by doubling the size of what is inverted.
Dense invert_block(const Dense& links) {
  Dense inverse =
      links.mapped([](float link, size_t i, size_t j) { return (i ^ j) == 1 ? link : 0; });
  for (size_t i = 0; i < kBlock; ++i) inverse(i, i) = 1;
  for (size_t size = 2; size < kBlock; size *= 2) {
    const Dense joins = links.mapped(
        [&](float link, size_t i, size_t j) { return (i ^ j) / size == 1 ? link : 0; });
    const Dense known = narrowed(inverse, DType::kF16);
    inverse = product(DType::kF16, narrowed(product(DType::kF16, known, joins), DType::kF16), known,
                      inverse);
  }
  return inverse;
}

/// (I - N)^-1. Each row of blocks is found from the diagonal leftwards.
Dense invert(const Dense& links) {
  const auto block = [](const Dense& whole, size_t row, size_t column) {
    return narrowed(
        Dense::of(kBlock, kBlock, [&](size_t i, size_t j) { return whole(row + i, column + j); }),
        DType::kF16);
  };
  Dense inverse = {kChunk, kChunk};
  const auto put = [&](const Dense& part, size_t row, size_t column) {
    for (size_t index = 0; index < part.values.size(); ++index)
      inverse(row + index / kBlock, column + index % kBlock) = part.values[index];
  };
  for (size_t row = 0; row < kChunk; row += kBlock) {
    put(invert_block(block(links, row, row)), row, row);
    for (size_t after = row; after > 0; after -= kBlock) {
      const size_t column = after - kBlock;
      Dense reached = {kBlock, kBlock};
      for (size_t by = row; by > column; by -= kBlock)
        reached = product(DType::kF16, block(inverse, row, by), block(links, by, column), reached);
      put(product(DType::kF16, narrowed(reached, DType::kF16), block(inverse, column, column)), row,
          column);
    }
  }
  return inverse;
}

/// Up to 64 tokens of one head. The rest of the 64 are zero, and leave the state as it is.
class Chunk {
 public:
  Chunk(const Layer& layer, const Row& row, const ScanInputs<float>& inputs, size_t head,
        size_t first, size_t count)
      : layer_(layer),
        head_(head),
        first_(first),
        count_(count),
        keys_(tokens_of(inputs.key, true)),
        queries_(tokens_of(inputs.query, true)),
        values_(tokens_of(inputs.value, false).transposed()),
        key_scales_(scales_of(keys_, 1)),
        query_scales_(scales_of(queries_, query_scale(layer))),
        gains_(gates(row, &Gates::gain, 0)),
        decays_(gates(row, &Gates::decay, 1)) {}

  /// Moves the state on. Both it and the outputs have a row for each value channel.
  [[nodiscard]] Dense advance(Dense& state) const {
    const DType dtype = layer_.dtype;
    const Dense narrow_state = narrowed(state, dtype);
    const Dense u = predicts() ? corrections(narrow_state) : values_;

    const ByToken reaches = by_token([&](size_t i) { return decays_.reach(0, i); });
    Dense out =
        product(dtype, narrow_state, queries_.transposed())
            .mapped([&](float sum, size_t line, size_t i) {
              sum *= reaches[i] * query_scales_[i];
              return predicts() ? sum : std::fma(or_zero(layer_.d, head_), values_(line, i), sum);
            });
    const Dense scores = narrowed(weighted(queries_, query_scales_, 0), dtype);
    out = product(dtype, narrowed(u, dtype), scores.transposed(), out);

    const ByToken fades = by_token([&](size_t j) { return decays_.after_run_of(j) * leaving(j); });
    const Dense faded = u.mapped([&](float value, size_t, size_t j) { return value * fades[j]; });
    for (float& element : state.values) element *= reaches.back();
    state = product(dtype, narrowed(faded, dtype), keys_, state);
    return out;
  }

 private:
  [[nodiscard]] bool predicts() const { return layer_.rule == Rule::kGdn; }

  template <class Of>
  static ByToken by_token(Of of) {
    ByToken all;
    for (size_t token = 0; token < kChunk; ++token) all[token] = of(token);
    return all;
  }

  [[nodiscard]] ByToken gates(const Row& row, float Gates::* which, float absent) const {
    return by_token([&](size_t i) {
      return i < count_ ? gates_of(layer_, row, first_ + i, head_).*which : absent;
    });
  }

  [[nodiscard]] Dense tokens_of(const Floats& all, bool is_key) const {
    const size_t heads = is_key ? layer_.groups : layer_.heads;
    const size_t size = is_key ? layer_.key_dim : layer_.value_dim;
    const size_t head = head_ / (layer_.heads / heads);
    return Dense::of(kChunk, is_key ? padded(size, kBlock) : size, [&](size_t i, size_t j) {
      return i < count_ && j < size ? all[((first_ + i) * heads + head) * size + j] : 0;
    });
  }

  /// What each row stands to be scaled by.
  [[nodiscard]] ByToken scales_of(const Dense& vectors, float scale) const {
    return by_token([&](size_t i) {
      if (!predicts()) return 1.0F;
      if (!layer_.l2_norm) return scale;
      const Dense own =
          Dense::of(1, vectors.columns, [&](size_t, size_t j) { return vectors(i, j); });
      const Dense copies = Dense::of(own.columns, 8, [&](size_t j, size_t) { return own(0, j); });
      const float squares = product(layer_.dtype, own, copies)(0, 0);
      return scale * (squares == 0 ? 0 : numerics::reciprocal_sqrt(squares + 1e-6F));
    });
  }

  [[nodiscard]] float leaving(size_t j) const {
    return decays_.leaving(j) * gains_[j] * key_scales_[j];
  }

  /// Token j's gain, times the decay from there to token i.
  [[nodiscard]] float weight(size_t i, size_t j) const {
    if (i / kRun == j / kRun) return gains_[j] * key_scales_[j] * decays_.within_run(j, i);
    return leaving(j) * decays_.reach(j / kRun + 1, i);
  }

  /// Each vector's dot products with the keys at least `gap` tokens before it.
  [[nodiscard]] Dense weighted(const Dense& vectors, const ByToken& scales, size_t gap) const {
    return product(layer_.dtype, vectors, keys_.transposed())
        .mapped([&](float dot, size_t i, size_t j) {
          return j + gap <= i ? dot * scales[i] * weight(i, j) : 0;
        });
  }

  /// The delta rule: each value, less what the state and the earlier tokens predict of it.
  [[nodiscard]] Dense corrections(const Dense& narrow_state) const {
    const DType dtype = layer_.dtype;
    const ByToken negated = by_token([&](size_t i) { return -key_scales_[i]; });
    const ByToken recalls = by_token([&](size_t i) { return decays_.reach(0, i) * negated[i]; });
    const Dense residuals =
        product(dtype, narrow_state, keys_.transposed())
            .mapped([&](float sum, size_t line, size_t i) {
              return rounded(std::fma(recalls[i], sum, values_(line, i)), dtype);
            });
    const Dense inverse = invert(narrowed(weighted(keys_, negated, 1), DType::kF16));
    return product(dtype, residuals, narrowed(inverse, dtype).transposed());
  }

  const Layer& layer_;
  size_t head_;
  size_t first_;
  size_t count_;
  Dense keys_;
  Dense queries_;
  Dense values_;
  ByToken key_scales_;
  ByToken query_scales_;
  ByToken gains_;
  Decays decays_;
};

}  // namespace

void scan_chunks(const Layer& layer, const Row& row, size_t head, const ScanInputs<float>& inputs,
                 Outcome<float>& outcome) {
  Floats state = initial_state<float>(layer, row, head);
  // Returns the outputs of `count` tokens, and leaves the state as a pool would hold it.
  const auto advance = [&](Floats& held, size_t first, size_t count) {
    Dense wide = Dense::of(layer.value_dim, padded(layer.key_dim, kBlock), [&](size_t i, size_t j) {
      return j < layer.key_dim ? held[i * layer.key_dim + j] : 0;
    });
    const Dense out = Chunk(layer, row, inputs, head, first, count).advance(wide);
    for (size_t index = 0; index < held.size(); ++index)
      held[index] = rounded(wide(index / layer.key_dim, index % layer.key_dim), layer.state_dtype);
    return out;
  };
  for (size_t first = 0; first <= row.tokens; first += kChunk) {
    for (size_t cut = 0; cut < row.cuts.size(); ++cut) {
      if (row.cuts[cut] / kChunk != first / kChunk) continue;
      Floats saved = state;
      if (row.cuts[cut] > first) advance(saved, first, row.cuts[cut] - first);
      std::ranges::copy(saved, &outcome.states[cut][head * state.size()]);
    }
    const size_t count = std::min(kChunk, row.tokens - first);
    if (count == 0) return;
    const Dense out = advance(state, first, count);
    for (size_t index = 0; index < count * layer.value_dim; ++index) {
      const size_t token = index / layer.value_dim;
      const size_t line = index % layer.value_dim;
      const size_t at = ((first + token) * layer.heads + head) * layer.value_dim + line;
      const float gate = inputs.z.empty() ? 1 : numerics::silu(inputs.z[at]);
      outcome.out[at] = rounded(out(line, token) * gate, layer.dtype);
    }
  }
}

}  // namespace samebits::oracle
