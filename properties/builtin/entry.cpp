#include <algorithm>
#include <string>

#include "properties/builtin/builtin.h"
#include "properties/errors.h"

namespace samebits::harness::builtin {
namespace {

#ifdef SAMEBITS_PROBES
constexpr bool kProbed = true;
#else
constexpr bool kProbed = false;
#endif

const std::vector<Adapter>& adapters() {
  static const std::vector<Adapter> all = {
      topk_adapter(),
      recurrent_adapter(),
  };
  return all;
}

const char* take_probes() {
  thread_local std::string names;
  names.clear();
  for (const Adapter& adapter : adapters()) {
    const simt::ProbeHits hits = adapter.take_probe_hits();
    for (size_t index = 0; index < adapter.probes.size(); ++index) {
      if (hits[index]) (names += adapter.probes[index].name) += '\n';
    }
  }
  return names.c_str();
}

std::vector<std::string> probes_of(const Adapter& adapter, const std::string& op,
                                   std::span<const NamedDevice> devices) {
  std::vector<std::string> names;
  for (const simt::Probe& probe : adapter.probes) {
    const auto reaches = [&](const NamedDevice& named) {
      return probe.reachable == nullptr || probe.reachable(named.device);
    };
    const bool is_listed = fmt::format(" {} ", probe.operators).contains(" " + op + " ");
    if (kProbed && (probe.operators.empty() || is_listed) &&
        std::ranges::any_of(devices, reaches)) {
      names.emplace_back(probe.name);
    }
  }
  return names;
}

std::string make_contract() {
  Contract contract;
  const std::vector<NamedDevice> devices = describe_machine(contract);
  if (kProbed) contract.description += ", with probes";
  for (const Adapter& adapter : adapters()) {
    const RawJson takes = {adapter.takes(devices)};
    for (const std::string& op : adapter.operators) {
      contract.operators.push_back(
          {op, promisable_properties(), takes, probes_of(adapter, op, devices)});
    }
  }
  // Searching the plans for their edges is no coverage.
  if (!devices.empty()) take_probes();
  return to_json(contract);
}

const char* contract() {
  static const std::string json = make_contract();
  return json.c_str();
}

template <auto kFunction>
int dispatch(const SamebitsCall* call, SamebitsReport* report) {
  try {
    for (const Adapter& adapter : adapters()) {
      if (!contains(adapter.operators, call->op) && !contains(adapter.other_calls, call->op))
        continue;
      return conclude((adapter.*kFunction)(CallReader(*call), *report), *report);
    }
    throw InputError("there is no operator {}", call->op);
  } catch (const InputError& error) {
    set_text(report->message, error.what());
    return SAMEBITS_REFUSED;
  }
}

SamebitsTarget make_target() {
  SamebitsTarget target{};
  target.abi = SAMEBITS_TARGET_ABI;
  target.contract = contract;
  target.run = dispatch<&Adapter::run>;
  target.plan = dispatch<&Adapter::plan>;
  target.take_probes = take_probes;
  add_machine_functions(target);
  return target;
}

}  // namespace

void set_text(std::span<char> field, std::string_view text) {
  field[text.copy(field.data(), field.size() - 1)] = '\0';
}

int conclude(const Status& status, SamebitsReport& report) {
  if (status.ok()) return SAMEBITS_OK;
  set_text(report.message, status.message());
  return status.code() == Status::Code::kDeviceError ? SAMEBITS_FAILED : SAMEBITS_REFUSED;
}

}  // namespace samebits::harness::builtin

const SamebitsTarget* samebits_target() {
  static const SamebitsTarget target = samebits::harness::builtin::make_target();
  return &target;
}
