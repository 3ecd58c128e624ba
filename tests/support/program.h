// Runs the samebits program as a user would.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>

#include "properties/format/json.h"

namespace samebits::test {

struct Outcome {
  int code = 0;
  std::string text;    ///< Standard output and standard error.
  harness::Json json;  ///< The --json report, if one was written.
};

/// The start of a command on the real kernels, on the emulator.
std::string sound();
/// The start of a command on the real kernels with one fault planted in front of them.
std::string faulty(const std::string& fault, const std::string& machine = "emulator");
/// The start of a command on any `--target`.
std::string on_target(const std::string& target);

/// A decode case, from the JSON of its geometry and of its requests.
std::string case_with(const std::string& geometry, const std::string& requests,
                      const std::string& more_fields = "");

/// A folder of its own for one test.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  void write(const std::string& name, const std::string& bytes) const;
  [[nodiscard]] std::string read(const std::string& name) const;

  /// Runs a shell command in the folder, where `samebits` is the program under test.
  [[nodiscard]] Outcome run(const std::string& command) const;

  /// Expects `check` to find a planted fault, and the finding to replay with the fault and not
  /// without. Returns the minimised case, or nothing.
  [[nodiscard]] std::string catch_planted(const std::string& fault, const std::string& op,
                                          const std::string& property,
                                          const std::string& kind) const;

 private:
  std::filesystem::path path_;
};

}  // namespace samebits::test
