// One fault, with the case that shows it.
#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "properties/case/case.h"
#include "properties/case/verdict.h"

namespace samebits::harness {

/// Failures with one signature on one target are one bug, as far as the harness can tell.
struct Signature {
  std::string op;
  Property property = Property::kLive;
  std::string kind;

  auto operator<=>(const Signature&) const = default;
};

Signature signature_of(const Case& subject, const Failure& failure);
/// Adds its fields to those of the object that holds it.
void describe(Fields& fields, Signature& signature);

struct Finding {
  Failure failure;
  CasePtr subject;
  std::filesystem::path file;
  std::filesystem::path origin = {};  ///< The case file that first showed it, if any.
  int64_t occurrences = 1;
  /// What its process had run by then, with the failing case last.
  std::vector<CasePtr> history = {};

  Picture first_picture = {};  ///< From before minimising, when there was more to see.
  bool minimised = false;
  int replays = 0;  ///< Each in a process of its own.
  int failed_replays = 0;
  double minimised_in = 0;    ///< Seconds.
  std::string boundary = {};  ///< How the nearest passing case differs.
  CasePtr passing = {};

  std::string target = {};  ///< Where it is not that of the pass.
  std::string environment = {};
  double found_after = 0;   ///< Seconds.
  std::string link = {};    ///< From the known findings, if it is one.
  std::string replay = {};  ///< The command.

  [[nodiscard]] Signature signature() const { return signature_of(*subject, failure); }
  [[nodiscard]] bool reproduced() const { return replays == 0 || failed_replays > 0; }
};

uint32_t digest_of(std::string_view text);

/// The case, set to check just what failed, under a name made from its content.
Finding save_finding(const Case& subject, const Failure& failure, const std::filesystem::path& out);
/// Removes what `save_finding` wrote.
void discard(const Finding& finding);

/// The case that a worker is running, kept on disk in case the whole job goes down.
class InFlight {
 public:
  InFlight(std::filesystem::path file, const Case& subject);
  ~InFlight();
  InFlight(const InFlight&) = delete;
  InFlight& operator=(const InFlight&) = delete;

 private:
  std::filesystem::path file_;
};

}  // namespace samebits::harness
