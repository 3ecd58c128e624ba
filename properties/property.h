#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace samebits::harness {

/// In the order that they are checked. A case stops at its first failure, so the properties that
/// say most about a cause come before those that merely follow from it.
enum class Property : uint8_t {
  kLive,
  kOracle,
  kAccuracy,
  kFrame,
  kPoison,
  kRepeat,
  kLayout,
  kAlone,
  kSplit,
  kVerify,
  kHint,
  kExtras,
  kDeferred,
  kGraph,
  kRoute,
  kReject,
  kAgainst,  ///< No target promises it: `--against` asks for it.
};

constexpr auto names_of(Property /*tag*/) {
  return std::to_array<std::string_view>({"live", "oracle", "accuracy", "frame", "poison", "repeat",
                                          "layout", "alone", "split", "verify", "hint", "extras",
                                          "deferred", "graph", "route", "reject", "against"});
}

}  // namespace samebits::harness
