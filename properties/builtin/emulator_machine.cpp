#include <string>
#include <utility>

#include "emulator/emulator.h"
#include "properties/builtin/builtin.h"

namespace samebits::harness::builtin {

std::vector<NamedDevice> describe_machine(Contract& contract) {
  contract.device = DeviceKind::kCpu;
  contract.description = "the CPU emulator, which does not model weak memory ordering";
  // Starting a row's threads takes about as long as reading `row_cost` scores.
  contract.budget = {.work = 640 << 10, .row_cost = 40 << 10};
  std::vector<NamedDevice> devices;
  for (const emulator::Profile& profile : emulator::profiles()) {
    contract.profiles.emplace_back(profile.name);
    devices.push_back({std::string(profile.name), profile.device});
  }
  return devices;
}

void add_machine_functions(SamebitsTarget& target) {
  target.set_machine = [](const char* name, uint64_t seed) {
    for (const emulator::Profile& profile : emulator::profiles()) {
      if (profile.name == name) emulator::configure(profile.device, seed);
    }
  };
  static const auto take_named_probes = target.take_probes;
  target.take_probes = [] {
    static std::string names;
    names = take_named_probes();
    const std::span<bool> edges = emulator::edge_flags();
    for (size_t edge = 0; edge < edges.size(); ++edge) {
      if (std::exchange(edges[edge], false)) names += "edge " + std::to_string(edge) + '\n';
    }
    return names.c_str();
  };
  target.begin_capture = emulator::begin_capture;
  target.end_capture = []() -> void* { return new emulator::Graph(emulator::end_capture()); };
  target.launch_graph = [](void* graph, SamebitsReport* report) {
    return conclude(emulator::replay(*static_cast<emulator::Graph*>(graph)), *report);
  };
  target.graph_launches = [](void* graph) { return static_cast<emulator::Graph*>(graph)->size(); };
  target.destroy_graph = [](void* graph) { delete static_cast<emulator::Graph*>(graph); };
}

}  // namespace samebits::harness::builtin
