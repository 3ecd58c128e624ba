#pragma once

#include <string>

#include "oracles/recurrent.h"

namespace samebits::harness::recurrent {

/// Tries the usual mistakes of an adapter on the reference, and names the one that gives the
/// target's result, if any does. `actual` has the output, and a state for each cut.
std::string likely_mistake(const oracle::Layer& layer, const oracle::Row& row,
                           const oracle::Outcome<double>& actual);

}  // namespace samebits::harness::recurrent
