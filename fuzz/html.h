// Pages are built as trees, so no text can ever become markup.
#pragma once

#include <initializer_list>
#include <pugixml.hpp>
#include <string>
#include <utility>

#include "properties/run/report.h"

namespace samebits::fuzz {

using Node = pugi::xml_node;
using Attributes = std::initializer_list<std::pair<const char*, std::string>>;

inline Node add(Node parent, const char* tag, const std::string& text = "",
                Attributes attributes = {}) {
  Node node = parent.append_child(tag);
  for (const auto& [name, value] : attributes)
    node.append_attribute(name) = harness::xml_safe(value).c_str();
  if (!text.empty()) node.text() = harness::xml_safe(text).c_str();
  return node;
}

}  // namespace samebits::fuzz
