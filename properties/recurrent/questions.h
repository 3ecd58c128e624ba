// Puts what a run read in the terms of the oracles.
#pragma once

#include <vector>

#include "oracles/recurrent.h"
#include "properties/recurrent/subject.h"

namespace samebits::harness::recurrent {

/// A live row. It starts from the state that the target itself left for it, so an error shows in
/// the row that made it, and does not build up against an error budget.
struct Question {
  const RowTrace* trace;
  const States* initial;  ///< Null for zeros.
};

std::vector<Question> questions_of(const Trace& trace);
oracle::Layer layer_of(const Spec& spec, const Trace& trace);
oracle::Row row_of(const Spec& spec, const Question& question);

}  // namespace samebits::harness::recurrent
