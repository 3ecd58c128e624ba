#pragma once

#include <map>
#include <string>

#include "properties/target/contract.h"

namespace samebits::harness {

/// Each text is parsed once, since every case and every mutation asks for it.
template <class Takes>
Takes parsed_takes(const Contract& contract, const std::string& op) {
  thread_local std::map<std::string, Takes> known;
  const std::string& text = contract.find(op)->takes.text;
  if (const auto found = known.find(text); found != known.end()) return found->second;
  return known[text] = from_json<Takes>(text, "the contract of " + op + ": takes");
}

}  // namespace samebits::harness
