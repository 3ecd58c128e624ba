#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "properties/memory/space.h"
#include "properties/target/arguments.h"
#include "properties/target/contract.h"
#include "samebits/target.h"

namespace samebits::harness {

struct Report {
  int code = SAMEBITS_OK;
  std::string kernel;
  std::string message;
  size_t workspace_bytes = 0;
  bool fallback = false;
};

/// A target library, loaded into this process for good.
class Target {
 public:
  /// Throws an InputError if the file is no target, and an EnvironmentError if its device is
  /// missing.
  /// Where several `lanes` of a process run at once, each has a copy of the library to itself.
  /// It shares the space of a target `beside` it.
  explicit Target(const std::filesystem::path& library, int lane = 0, int lanes = 1,
                  const Target* beside = nullptr);
  /// For one that is loaded already.
  Target(const SamebitsTarget* table, const std::string& name, int lanes = 1,
         const Target* beside = nullptr);

  [[nodiscard]] const Contract& contract() const { return contract_; }
  /// Where the target's tensors live.
  [[nodiscard]] Space& space() const { return *space_; }

  [[nodiscard]] std::optional<Report> plan(const Arguments& arguments) const;
  [[nodiscard]] Report run(const Arguments& arguments, Stream stream) const;

  [[nodiscard]] bool has_graphs() const;
  /// Records the calls that `enqueue` makes on `stream`.
  [[nodiscard]] Graph capture(Stream stream, const std::function<void()>& enqueue) const;

  /// An empty profile stands for the first.
  void set_machine(const std::string& profile, uint64_t seed) const;
  [[nodiscard]] std::vector<std::string> take_probes() const;

 private:
  [[nodiscard]] Report call(decltype(SamebitsTarget::run) function, Arguments arguments,
                            Stream stream) const;

  const SamebitsTarget* table_;
  Contract contract_;
  std::shared_ptr<Space> space_;
};

}  // namespace samebits::harness
