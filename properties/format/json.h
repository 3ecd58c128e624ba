#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace samebits::harness {

using Json = nlohmann::ordered_json;

/// Throws an InputError that names `source` for bad syntax, a repeated key, or an object that is
/// nested too deeply or has more than `max_keys` keys.
Json parse_json(std::string_view text, const std::string& source, size_t max_keys = 256);

std::string one_line(const Json& json);

/// Indents only the objects and lists that do not fit on a line.
std::string indented(const Json& json);

}  // namespace samebits::harness
