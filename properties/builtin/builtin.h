// The samebits kernels as a target. The shipped, probed and emulator builds share all of it except
// the machine.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/simt/probe.h"
#include "properties/builtin/call_reader.h"
#include "properties/target/contract.h"
#include "samebits/target.h"
#include "samebits/types.h"

namespace samebits::harness::builtin {

struct NamedDevice {
  std::string profile;  ///< Empty for a real GPU.
  Device device;
  bool adds_as_hopper = true;  ///< Its tensor cores do.
};

/// Fills in what `contract` says of the machine, and returns the devices that calls can run on.
std::vector<NamedDevice> describe_machine(Contract& contract);
void add_machine_functions(SamebitsTarget& target);

/// Connects one family's launchers to the target ABI.
struct Adapter {
  std::vector<std::string> operators;
  /// The family's part of the contract, as JSON.
  std::string (*takes)(std::span<const NamedDevice> devices);
  Status (*plan)(const CallReader& call, SamebitsReport& report);
  Status (*run)(const CallReader& call, SamebitsReport& report);
  std::span<const simt::Probe> probes;
  simt::ProbeHits (*take_probe_hits)();
  std::vector<std::string> other_calls = {};  ///< That `run` takes, and that are no operators.
};

Adapter topk_adapter();
Adapter recurrent_adapter();

/// Copies as much as fits.
void set_text(std::span<char> field, std::string_view text);

template <class Plan>
void report_plan(const Plan& planned, SamebitsReport& report) {
  set_text(report.kernel, planned.kernel);
  set_text(report.message, planned.reason);
  report.workspace_bytes = planned.workspace_bytes;
  report.fallback = planned.fallback ? 1 : 0;
}

/// The ABI's code for `status`, whose message goes into `report`.
int conclude(const Status& status, SamebitsReport& report);

}  // namespace samebits::harness::builtin
