// What a supervisor and its worker say to each other, as one JSON object a line.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "properties/case/counterpart.h"
#include "properties/case/verdict.h"
#include "properties/format/fields.h"

namespace samebits::harness {

struct Order {
  std::string case_json;
  std::vector<Property> properties;
  Counterpart counterpart = {};
  std::filesystem::path transcript = {};  ///< A folder, if the calls are to be written down.
  bool is_timed = false;
};

struct Message {
  enum class Kind : uint8_t { kGreeting, kVerdict, kBadInput, kBadEnvironment };

  Kind kind = Kind::kGreeting;
  std::string text = {};  ///< The contract, or what is bad.
  int gpus = 0;
  Verdict verdict = {};
};

constexpr auto names_of(Message::Kind /*tag*/) {
  return std::to_array<std::string_view>({"greeting", "verdict", "bad_input", "bad_environment"});
}

inline void describe(Fields& fields, Order& order) {
  fields.required("case", order.case_json);
  fields.required("properties", order.properties);
  fields.optional("results", order.counterpart.file);
  fields.optional("is_first", order.counterpart.is_first);
  fields.optional("transcript", order.transcript);
  fields.optional("is_timed", order.is_timed);
}

inline void describe(Fields& fields, Message& message) {
  fields.required("kind", message.kind);
  fields.optional("text", message.text);
  fields.optional("gpus", message.gpus);
  fields.optional("verdict", message.verdict);
}

}  // namespace samebits::harness
