// The properties of top-K. Each returns whether the case gave it anything to check.
#pragma once

#include "properties/topk/subject.h"

namespace samebits::harness::topk {

// check_answers.cpp
bool check_live(Subject& subject);
bool check_oracle(Subject& subject);
bool check_accuracy(Subject& subject);
bool check_against(Subject& subject);

// check_memory.cpp
bool check_frame(Subject& subject);
bool check_poison(Subject& subject);
bool check_layout(Subject& subject);

// check_batching.cpp
bool check_alone(Subject& subject);
bool check_split(Subject& subject);
bool check_verify(Subject& subject);

// check_history.cpp
bool check_repeat(Subject& subject);
bool check_graph(Subject& subject);

// check_engines.cpp
bool check_hint(Subject& subject);
bool check_route(Subject& subject);

// check_extras.cpp
bool check_extras(Subject& subject);

// check_refusals.cpp
bool check_reject(Subject& subject);

/// The tie-aware check: any order, and any choice among equal scores, is right.
void expect_a_top_k(Subject& subject, const Batch& batch, const Result& result);

}  // namespace samebits::harness::topk
