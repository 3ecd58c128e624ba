#include "properties/recurrent/models.h"

#include <algorithm>

#include <numeric>

#include "properties/case/model.h"
#include "properties/errors.h"
#include "samebits/conv1d.h"

namespace samebits::harness::recurrent {
namespace {

/// Engines replicate a group that does not divide.
int groups_of_rank(int groups, int ranks) { return std::max(groups / ranks, 1); }

Shape whole_shape_in(const ModelConfig& config, bool is_gdn) {
  if (is_gdn) {
    return {config.size({"linear_num_value_heads"}, kRecurrentMaxHeads),
            config.size({"linear_num_key_heads"}, kRecurrentMaxHeads),
            config.size({"linear_value_head_dim"}, kRecurrentMaxValueDim),
            config.size({"linear_key_head_dim"}, kRecurrentMaxKeyDim),
            config.size({"linear_conv_kernel_dim"}, kConvMaxWidth)};
  }
  return {config.size({"mamba_num_heads", "mamba_n_heads"}, kRecurrentMaxHeads),
          config.size({"n_groups", "mamba_n_groups", "mamba_num_groups"}, kRecurrentMaxHeads),
          config.size({"mamba_head_dim", "mamba_d_head"}, kRecurrentMaxValueDim),
          config.size({"ssm_state_size", "mamba_d_state", "mamba_state_dim"}, kRecurrentMaxKeyDim),
          config.size({"conv_kernel", "mamba_d_conv"}, kConvMaxWidth)};
}

Shape shard_of(const ModelConfig& config, Shape shape) {
  const int ranks = config.ranks();
  if (shape.heads % shape.groups != 0 || shape.key_dim % 4 != 0 || shape.width < kConvMinWidth) {
    throw InputError(
        "{}: its groups must divide its heads, its state size must be a multiple of 4, "
        "and its conv at least 2 wide",
        config.file().string());
  }
  if (shape.heads % ranks != 0 || (shape.groups % ranks != 0 && ranks % shape.groups != 0)) {
    throw InputError("--tp is {}, which does not split {} heads in {} groups evenly", ranks,
                     shape.heads, shape.groups);
  }
  shape.heads /= ranks;
  shape.groups = groups_of_rank(shape.groups, ranks);
  return shape;
}

}  // namespace

std::optional<Shape> shape_in(const ModelConfig& config, const Spec& spec) {
  const bool is_gdn = config.has("linear_num_value_heads");
  const bool is_mamba2 = !is_gdn && (config.has("mamba_num_heads") || config.has("mamba_n_heads"));
  if (is_gdn ? spec.is_mamba2() : !is_mamba2 || spec.is_gdn()) return std::nullopt;
  Shape shape = shard_of(config, whole_shape_in(config, is_gdn));
  const int values = shape.heads * shape.value_dim;
  if (spec.op() == Op::kConv1d) {
    const int channels = values + 2 * shape.groups * shape.key_dim;
    shape.heads = std::gcd(channels, 64);
    shape.value_dim = channels / shape.heads;
  } else if (spec.op() == Op::kGatedNorm && is_mamba2) {
    shape = {shape.groups, 1, values / shape.groups};
  }
  return shape;
}

std::vector<Model> model_shards() {
  const auto of = [](int heads, int groups, int value_dim, int key_dim) {
    return Geometry{.heads = heads, .groups = groups, .value_dim = value_dim, .key_dim = key_dim};
  };
  const std::vector<Model> models = {
      {"Qwen3.5-2B", true, of(16, 16, 128, 128)},
      {"Qwen3.5-35B", true, of(32, 16, 128, 128)},
      {"Qwen3.5-27B", true, of(48, 16, 128, 128)},
      {"Qwen3.5-397B", true, of(64, 16, 128, 128)},
      {"Olmo Hybrid", true, of(30, 30, 192, 96)},
      {"Nemotron 3 Nano 30B", false, of(64, 8, 64, 128)},
      {"Nemotron 3 Super", false, of(128, 8, 64, 128)},
      {"Nemotron 3 Ultra", false, of(256, 8, 64, 128)},
      {"Nemotron 3 Nano 4B", false, of(96, 8, 80, 128)},
      {"Nemotron Nano v2", false, of(128, 8, 80, 128)},
      {"Nemotron-H 56B", false, of(256, 8, 64, 256)},
      {"mamba2-130m", false, of(24, 1, 64, 128)},
      {"Granite 4.0-H Tiny", false, of(48, 1, 64, 128)},
      {"Granite 4.0-H Small", false, of(128, 1, 64, 128)},
  };
  std::vector<Model> shards;
  for (const Model& model : models) {
    for (int ranks = 1; ranks <= 8 && model.geometry.heads % ranks == 0; ranks *= 2) {
      Model shard = model;
      shard.name += " at TP " + std::to_string(ranks);
      shard.geometry.heads /= ranks;
      shard.geometry.groups = groups_of_rank(model.geometry.groups, ranks);
      shards.push_back(shard);
    }
  }
  return shards;
}

}  // namespace samebits::harness::recurrent
