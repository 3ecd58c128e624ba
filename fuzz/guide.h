// libFuzzer keeps the corpus, picks parents from it, and decides which cases join it. It lives in a
// process of its own and runs no case itself, so one instance serves all lanes, and no fault of a
// target can reach it.
#pragma once

#include <filesystem>
#include <mutex>
#include <string>
#include <vector>

#include "fuzz/breeder.h"
#include "properties/run/process.h"

namespace samebits::fuzz {

/// Larger cases are run, but are not bred from.
inline constexpr size_t kMostParentBytes = 32 << 10;

/// What the guide hears of each case that has passed.
struct Lesson {
  std::string case_json;  ///< Empty if there is only a wish for a child.
  std::vector<int> features;
  bool wants_child = false;
  bool may_publish = false;
};

void describe(Fields& fields, Lesson& lesson);

class Guide {
 public:
  /// `scratch` is for libFuzzer alone. What it keeps there is moved to `corpus`.
  Guide(const Contract& contract, uint32_t seed, const std::filesystem::path& scratch,
        const std::filesystem::path& corpus);

  /// A child if one is wanted and could be made. Any thread may call it.
  CasePtr teach(const Lesson& lesson);

 private:
  std::mutex mutex_;
  Process process_;
};

/// The whole life of that process.
[[noreturn]] void serve_as_guide(const std::string& seed, const std::filesystem::path& scratch,
                                 const std::filesystem::path& corpus);

}  // namespace samebits::fuzz
