// The properties of the recurrent operators. Each returns whether the case gave it anything to
// check.
#pragma once

#include "properties/recurrent/subject.h"

namespace samebits::harness::recurrent {

// check_answers.cpp. A trace must have its inputs.
bool check_oracle(const Subject& subject, const Trace& trace);
bool check_accuracy(const Subject& subject, const Trace& trace);

bool check_against(Subject& subject);

// check_memory.cpp
bool check_frame(Subject& subject);
bool check_poison(Subject& subject);
bool check_layout(Subject& subject);
/// Makes the call, and fails the trial if a byte that it does not own changed.
void call_in_frame(const Subject& subject, Engine& engine, const Call& call);

// check_batching.cpp
bool check_alone(Subject& subject);
bool check_split(Subject& subject);
bool check_verify(Subject& subject);

// check_history.cpp
bool check_repeat(Subject& subject);
bool check_graph(Subject& subject);
/// Captures a call on empty rows, and replays it for the steps that allow it.
Trace play_in_graph(const Subject& subject, Engine& engine);

// check_deferred.cpp
bool check_deferred(Subject& subject);

// check_dispatch.cpp
bool check_hint(Subject& subject);
bool check_route(Subject& subject);

// check_refusals.cpp
bool check_reject(Subject& subject);

}  // namespace samebits::harness::recurrent
