#include "properties/recurrent/mutate.h"

#include <algorithm>

#include "properties/case/draw.h"

#include "properties/recurrent/generate.h"

#include "samebits/gated_norm.h"

namespace samebits::harness::recurrent {
namespace {

using draw::between;
using draw::element_of;

void change_tokens(Row& row) {
  const bool is_prefill = row.kind == RowKind::kPrefill;
  row.tokens = draw::nudged(row.tokens, 0, is_prefill ? kMaxStepTokens : kMaxDrafts);
  if (row.kind == RowKind::kVerify) row.accept = between(0, row.tokens);
  for (int& position : row.snapshots) position = std::min(position, row.tokens);
}

/// One of the donor's requests joins, and takes its rows in this history's steps.
void adopt_request(Spec& spec, const Spec& donor) {
  const int given = between(0, static_cast<int>(donor.requests.size()) - 1);
  spec.requests.push_back(donor.requests[given]);
  auto step = spec.steps.begin();
  for (const Step& theirs : donor.steps) {
    const auto found = std::ranges::find(theirs.rows, given, &Row::request);
    if (found == theirs.rows.end() || step == spec.steps.end()) continue;
    step->rows.insert(draw::place_in(step->rows), *found)->request =
        static_cast<int>(spec.requests.size()) - 1;
    ++step;
  }
}

void take_types(Geometry& geometry, Geometry donor) {
  donor.heads = geometry.heads;
  donor.groups = geometry.groups;
  donor.value_dim = geometry.value_dim;
  donor.key_dim = geometry.key_dim;
  geometry = donor;
}

}  // namespace

void mutate(Spec& spec, const Contract& contract) {
  const Takes takes = takes_of(contract, spec.header.op);
  switch (spec.requests.empty() ? 0 : between(0, 7)) {
    case 0:
    case 1:
      spec.requests.clear();
      spec.steps.clear();
      draw_history(spec, takes, contract.budget, draw::any_size(contract.budget.work));
      break;
    case 2:
    case 3: change_tokens(element_of(element_of(spec.steps).rows)); break;
    case 4: {
      int& copies = element_of(spec.requests).copies;
      copies = draw::nudged(copies, 1, kMaxRequests);
      break;
    }
    case 5:
      spec.geometry.value_dim = draw::nudged(spec.geometry.value_dim, 1, kNormMaxGroupSize);
      break;
    default: cross(spec, draw_spec(contract, takes, spec.header.op));
  }
}

void cross(Spec& spec, const Spec& donor) {
  // The later parts mean the same only to the same operator.
  const bool is_alike = spec.op() == donor.op();
  const bool shares_rows = spec.has_batch() == donor.has_batch() && !donor.requests.empty();
  switch (between(shares_rows ? 0 : 3, is_alike ? 9 : 5)) {
    case 0:
    case 1: adopt_request(spec, donor); break;
    case 2:
      spec.requests = donor.requests;
      spec.steps = donor.steps;
      break;
    case 3: spec.header.machine = donor.header.machine; break;
    case 4: spec.layout = donor.layout; break;
    case 5: spec.weights = donor.weights; break;
    case 6: spec.geometry = donor.geometry; break;
    case 7: take_types(spec.geometry, donor.geometry); break;
    case 8: spec.options = donor.options; break;
    default: spec.serving = donor.serving;
  }
}

}  // namespace samebits::harness::recurrent
