#include "properties/run/boundary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "properties/format/json.h"

namespace samebits::harness {
namespace {

using Leaves = std::map<std::string, Json>;

void add_leaves(const Json& json, const std::string& path, Leaves& leaves) {
  if (!json.is_structured()) {
    leaves[path] = json;
    return;
  }
  for (const auto& [key, value] : json.items()) {
    add_leaves(value,
               json.is_array() ? fmt::format("{}[{}]", path, key)
                               : fmt::format("{}{}{}", path, path.empty() ? "" : ".", key),
               leaves);
  }
}

Leaves leaves_of(const Case& subject) {
  Leaves leaves;
  add_leaves(Json::parse(subject.json()), "", leaves);
  return leaves;
}

/// Null stands for a field that is left out.
struct Difference {
  std::string path;
  Json passing;
  Json failing;

  /// A step between two large numbers is the smallest change, and says the most.
  [[nodiscard]] double size() const {
    if (!passing.is_number() || !failing.is_number()) return 1;
    const double from = passing;
    const double to = failing;
    return std::abs(from - to) / (std::abs(from) + std::abs(to));
  }

  [[nodiscard]] std::string text() const {
    const auto shown = [](const Json& value) {
      return value.is_null() ? "without it" : one_line(value);
    };
    return fmt::format("{}: {} passes, {} fails", path, shown(passing), shown(failing));
  }
};

std::vector<Difference> differences(Leaves passing, Leaves failing) {
  for (const auto& [path, value] : passing) failing.try_emplace(path);
  std::vector<Difference> found;
  for (const auto& [path, value] : failing) {
    if (passing[path] != value) found.push_back({path, passing[path], value});
  }
  return found;
}

}  // namespace

std::pair<CasePtr, std::string> nearest_of(const std::vector<CasePtr>& passing,
                                           const Case& failing) {
  constexpr size_t kMostShown = 3;
  const Leaves failing_leaves = leaves_of(failing);
  std::pair<CasePtr, std::string> nearest;
  double least = INFINITY;
  for (const CasePtr& candidate : passing) {
    std::vector<std::string> texts;
    double size = 0;
    for (const Difference& difference : differences(leaves_of(*candidate), failing_leaves)) {
      size += difference.size();
      texts.push_back(difference.text());
    }
    if (size >= least) continue;
    least = size;
    if (texts.size() > kMostShown) {
      texts[kMostShown] = fmt::format("and {} more", texts.size() - kMostShown);
      texts.resize(kMostShown + 1);
    }
    nearest = {candidate, fmt::format("{}", fmt::join(texts, "; "))};
  }
  return nearest;
}

}  // namespace samebits::harness
