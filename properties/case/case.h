// What the runner knows of cases and operator families. It knows no operator by name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "properties/property.h"
#include "properties/target/contract.h"

namespace samebits::harness {

class LiveCall;
class ModelConfig;
class Trial;

class Case;
using CasePtr = std::shared_ptr<const Case>;

inline constexpr int kCaseVersion = 1;
inline constexpr size_t kMaxCaseBytes = 8 << 20;
inline constexpr size_t kMaxEarlierCases = 256;

/// Options of the command line that choose a kernel, by name.
using Switches = std::map<std::string, bool>;

/// The emulated device. Real devices ignore it.
struct Machine {
  std::string profile;
  uint32_t seed = 0;

  bool operator==(const Machine&) const = default;
};

/// The fields that every case has.
struct Header {
  std::string op;
  std::string note;
  std::vector<Property> properties;  ///< Empty for all.
  Machine machine;
  /// Cases that run first, in a process that has run nothing else.
  std::vector<RawJson> earlier = {};

  bool operator==(const Header&) const = default;
};

/// Refuses other versions before it reads anything else.
void describe(Fields& fields, Header& header);

/// What is wrong with a case whose fields are each in range.
struct Problem {
  std::string field;
  std::string complaint;
};

/// The bytes that any kernel must move.
struct Traffic {
  size_t read = 0;
  size_t written = 0;
};

/// A case's first step, ready to be timed.
class Workload {
 public:
  virtual ~Workload() = default;
  /// Starts the call on stream 0.
  virtual void enqueue() = 0;
  [[nodiscard]] virtual Traffic traffic() const = 0;
  /// Fails the trial if the last call's result is wrong.
  virtual void verify() = 0;
};

class Case {
 public:
  virtual ~Case() = default;

  [[nodiscard]] virtual const Header& header() const = 0;
  [[nodiscard]] virtual CasePtr with_header(Header header) const = 0;

  /// Names tensor files by absolute path.
  [[nodiscard]] virtual std::string json() const = 0;
  /// Writes the case, and beside it whatever recorded tensors it still uses.
  virtual void save(const std::filesystem::path& path) const = 0;
  [[nodiscard]] virtual bool names_files() const = 0;

  [[nodiscard]] virtual int64_t work(const Budget& budget) const = 0;
  /// The same kind of inputs at a size and in a form that the target takes, or null if the case
  /// fits or cannot be made to.
  [[nodiscard]] virtual CasePtr scaled_to(const Contract& contract) const = 0;
  /// The same sizes, with the options that the target always gets.
  [[nodiscard]] virtual CasePtr in_form_of(const Contract& contract) const = 0;
  [[nodiscard]] virtual CasePtr switched(const Switches& switches) const = 0;
  /// Valid cases that are each simpler in one way, the boldest first.
  [[nodiscard]] virtual std::vector<CasePtr> simpler() const = 0;

  /// The sizes and options that a target may compile a kernel for.
  [[nodiscard]] virtual std::string compiled_form() const = 0;

  /// What sets it apart from others, in coarse terms, for a fuzzer to collect.
  [[nodiscard]] virtual std::vector<std::string> features() const = 0;

  /// Throws Unsupported if the case is outside the target's contract.
  virtual void check(Trial& trial) const = 0;
  /// Each `variant` has other data, in other memory.
  [[nodiscard]] virtual std::unique_ptr<Workload> workload(Trial& trial, int variant) const = 0;
};

/// Operators that share a case type.
struct Family {
  std::vector<std::string> operators;
  /// `folder` is what the case's file names are relative to.
  CasePtr (*parse)(std::string_view json, const std::string& source,
                   const std::filesystem::path& folder);
  /// Named by their notes.
  std::vector<CasePtr> (*benchmarks)(const std::string& op);
  /// The plainest calls, at which a mistake in an adapter shows.
  std::vector<CasePtr> (*first_cases)(const Contract& contract, const std::string& op);
  /// The operator's `takes` for `focused`, or nothing if the model has no use for it.
  std::string (*focus)(const Contract& contract, const std::string& op, const ModelConfig* model);
  /// What calls to our own kernels may hold, and calls to this target never do.
  std::vector<std::string> (*left_out)(const Contract& contract, const std::string& op);
  /// Writes the case, and its tensors beside it.
  void (*save_call)(LiveCall& call, const std::filesystem::path& path);
  std::vector<std::string> switches = {};
};

const std::vector<Family>& families();
std::vector<std::string> operator_names();
/// `op` is one of `operator_names()`.
const Family& family_of(const std::string& op);

CasePtr parse_case(std::string_view json, const std::string& source,
                   const std::filesystem::path& folder);
CasePtr load_case(const std::filesystem::path& path);
std::vector<CasePtr> earlier_cases(const Header& header, const std::string& source);

/// Those that the target promises, the case names and the user asks for. A case that names one
/// which the user asks for keeps all that it names, since a finding needs them to show.
std::vector<Property> properties_for(const Header& header, const Contract& contract,
                                     const std::vector<Property>& asked);

/// Where `Case::save` puts a case's recorded tensors.
inline std::filesystem::path tensors_beside(std::filesystem::path case_file) {
  return case_file.replace_extension(".safetensors");
}

/// The files themselves, and the .json files anywhere below the folders, in order.
std::vector<std::filesystem::path> case_files(const std::vector<std::filesystem::path>& paths);

}  // namespace samebits::harness
