#include "properties/recurrent/values.h"

#include <Random123/philox.h>

#include <cmath>

#include "numerics/formats.h"
#include "numerics/functions.h"
#include "properties/memory/locator.h"
#include "properties/memory/policy.h"

namespace samebits::harness::recurrent {
namespace {

struct Draw {
  r123array4x32 words;

  SB_PORTABLE Draw(const Source& source, Role role, uint32_t channel)
      : words(philox4x32_R(7,
                           {{channel, static_cast<uint32_t>(source.position),
                             static_cast<uint32_t>(source.salt), static_cast<uint32_t>(role)}},
                           {{source.seed, 0}})) {}

  [[nodiscard]] SB_PORTABLE float unit(int index) const {
    return static_cast<float>(words.v[index] >> 8) * 0x1p-24F;
  }
  [[nodiscard]] SB_PORTABLE float between(float low, float high) const {
    return low + (high - low) * unit(0);
  }
  /// A sum of four uniforms: near enough to a unit normal, with no logarithm.
  [[nodiscard]] SB_PORTABLE float normal() const {
    return (unit(0) + unit(1) + unit(2) + unit(3) - 2) * 1.7320508F;
  }
};

struct Recipe {
  Role role;
  Weights weights;
  bool is_gdn;
  bool prepared_gates;
  bool gives_decays;

  float key_scale;             ///< Keeps a recurrence stable where nothing norms its keys.
  uint32_t first_key_channel;  ///< Of a conv's input, as is the next.
  uint32_t key_channels;

  [[nodiscard]] SB_PORTABLE float log_rate(uint32_t head) const {
    const Draw draw({.seed = weights.seed}, Role::kRate, head);
    switch (weights.decay == Decay::kMixed ? static_cast<Decay>(draw.words.v[1] % 4)
                                           : weights.decay) {
      case Decay::kNone: return -40;
      case Decay::kSlow: return draw.between(-8, -4);
      case Decay::kFast: return draw.between(5, 11);
      default: return draw.between(-2.7F, 2.77F);
    }
  }

  [[nodiscard]] SB_PORTABLE float dt_bias(uint32_t head) const {
    return Draw({.seed = weights.seed}, Role::kDtBias, head).between(-6.9F, -2.3F);
  }

  [[nodiscard]] SB_PORTABLE float gate(const Source& source, const Draw& draw,
                                       uint32_t head) const {
    const float reach = role == Role::kA ? 25 : 12;
    const float raw = source.values.wide_gates ? draw.between(-reach, reach) : draw.normal();
    if (!prepared_gates) return raw;
    if (role == Role::kB) return numerics::sigmoid(raw);
    const float step = numerics::softplus(raw + dt_bias(head));
    if (!is_gdn) return step;
    const float log_decay = -numerics::exp(log_rate(head)) * step;
    return gives_decays ? numerics::exp(log_decay) : log_decay;
  }

  static SB_PORTABLE float special(const Draw& draw) {
    constexpr uint32_t kSpecials[] = {0x00000000, 0x80000000, 0x00010000, 0x33800000,
                                      0x7F800000, 0xFF800000, 0x7F7F0000, 0x7FC00000};
    // Mostly finite ones, since a single NaN soon hides all else.
    return numerics::float_of(kSpecials[draw.words.v[2] % (draw.words.v[3] % 32 == 0 ? 8 : 4)]);
  }

  [[nodiscard]] SB_PORTABLE float token_value(Source source, uint32_t channel) const {
    const Pattern pattern = source.values.pattern;
    if (pattern == Pattern::kNan) return numerics::float_of(0x7FC00000);
    const bool is_key =
        role == Role::kKey || (role == Role::kX && channel - first_key_channel < key_channels);
    if (pattern == Pattern::kRepeatedKeys && is_key) source.position = source.salt = 0;
    const Draw draw(source, role, channel);
    if (pattern == Pattern::kSpecials && draw.words.v[1] % 16 == 0) return special(draw);
    if (role == Role::kA || role == Role::kB) return gate(source, draw, channel);
    const float scale = is_key || role == Role::kQuery ? key_scale : 1;
    return draw.normal() * scale * static_cast<float>(source.values.scale);
  }

  [[nodiscard]] SB_PORTABLE float value(const Source& source, uint32_t channel) const {
    if (role <= Role::kB || role >= Role::kState) return token_value(source, channel);
    const Draw draw(source, role, channel);
    switch (role) {
      case Role::kRate: return is_gdn ? log_rate(channel) : -numerics::exp(log_rate(channel));
      case Role::kDtBias: return prepared_gates ? draw.between(0, 0.01F) : dt_bias(channel);
      case Role::kConvWeight:
      case Role::kConvBias: return draw.normal() * 0.5F;
      default: return 1 + draw.normal() * 0.5F;
    }
  }
};

struct Fill {
  Recipe recipe;
  DType dtype;
  Locator tensor;
  const Source* sources;

  SB_PORTABLE void operator()(int64_t index) const {
    const Source& source = sources[static_cast<uint32_t>(index) / tensor.line_size()];
    const uint32_t channel = static_cast<uint32_t>(index) % tensor.line_size();
    const float value = recipe.value(source, channel);
    const uint32_t half =
        dtype == DType::kBF16 ? numerics::BF16::narrow(value) : numerics::F16::narrow(value);
    tensor.write(source.line, channel, dtype == DType::kF32 ? numerics::bits_of(value) : half);
  }
};

}  // namespace

void generate(Space& space, const Spec& spec, Role role, DType dtype, const Tensor& tensor,
              std::span<const Source> sources, bool gives_decays) {
  if (sources.empty()) return;
  const Geometry& geometry = spec.geometry;
  const auto keys = static_cast<uint32_t>(spec.has_scan() ? geometry.groups * geometry.key_dim : 0);
  const bool is_unnormed = spec.op() == Op::kGdn && !spec.options.l2_norm;
  const Recipe recipe = {role,
                         spec.weights,
                         spec.is_gdn(),
                         spec.options.prepared_gates,
                         gives_decays,
                         is_unnormed ? 0.8F / std::sqrt(static_cast<float>(geometry.key_dim)) : 1,
                         spec.is_gdn() ? keys : static_cast<uint32_t>(spec.out_channels()),
                         keys};
  const Locator locator(tensor);
  const Allocation there = space.share(sources);
  for_each_index(space, std::ssize(sources) * locator.line_size(),
                 Fill{recipe, dtype, locator, reinterpret_cast<const Source*>(there.get())},
                 {there});
}

}  // namespace samebits::harness::recurrent
