#include "properties/recurrent/models.h"

#include <algorithm>

namespace samebits::harness::recurrent {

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
      // Engines replicate a group that does not divide.
      shard.geometry.groups = std::max(model.geometry.groups / ranks, 1);
      shards.push_back(shard);
    }
  }
  return shards;
}

}  // namespace samebits::harness::recurrent
