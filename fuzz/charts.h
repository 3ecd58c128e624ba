// The report's drawings, as inline SVG.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fuzz/html.h"
#include "fuzz/record.h"

namespace samebits::fuzz {

void add_picture(Node parent, const Picture& picture, std::string_view when);

/// A line for each shard, over its own running time.
void add_timeline(Node parent, const std::string& title, const std::vector<const Record*>& records,
                  const std::function<double(const Sample&)>& value_of);

std::string duration_text(double seconds);

}  // namespace samebits::fuzz
