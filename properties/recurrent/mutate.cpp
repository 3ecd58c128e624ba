#include "properties/recurrent/mutate.h"

#include <algorithm>

#include "properties/case/draw.h"
#include "properties/case/features.h"
#include "properties/recurrent/generate.h"
#include "properties/recurrent/subject.h"
#include "samebits/gated_norm.h"

namespace samebits::harness::recurrent {
namespace {

using draw::between;
using draw::element_of;

void add_geometry_features(const Spec& spec, Features& features) {
  const Geometry& geometry = spec.geometry;
  features.add("{} state {}", name_of(geometry.dtype), name_of(geometry.state_dtype));
  features.add("weights {}", name_of(geometry.weight_dtype));
  features.add("parameters {}", name_of(geometry.parameter_dtype));
  features.add("value_dim {} whole {}", magnitude_of(geometry.value_dim),
               geometry.value_dim % 16 == 0);
  if (spec.has_conv()) features.add("width {} f32 {}", geometry.width, geometry.f32_conv_state);
  if (!spec.has_scan()) return;
  features.add("key_dim {}", geometry.key_dim / 32);
  features.add("ratio {}", magnitude_of(geometry.heads / geometry.groups));
  features.add("decay {} prepared {}", name_of(spec.weights.decay), spec.options.prepared_gates);
}

void add_step_features(const Spec& spec, const Step& step, Features& features) {
  int64_t rows = 0;
  std::string_view before = "nothing";
  for (const Row& row : step.rows) {
    rows += spec.copies_of(row);
    const std::string_view kind = row.request < 0 ? "padding" : name_of(row.kind);
    features.add("{} of {}", kind, magnitude_of(row.tokens));
    features.add("{} after {}", kind, std::exchange(before, kind));
    features.add("{} moves {} snapshots {}", kind, row.move, !row.snapshots.empty());
    if (row.kind != RowKind::kVerify) continue;
    features.add("{} accepts any {} all {}", name_of(spec.serving.speculation), row.accept > 0,
                 row.accept == row.tokens);
  }
  features.add("rows {}", magnitude_of(rows));
}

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

std::vector<std::string> coarse_features(const Spec& spec) {
  Features features;
  add_geometry_features(spec, features);
  const Layout& layout = spec.layout;
  features.add_view("activations", layout.activations);
  features.add_view("out", layout.out);
  features.add_view("pools", layout.pools);
  features.add("far {} fused {}", name_of(layout.far), layout.fused);
  features.add("steps {}", magnitude_of(std::ssize(spec.steps)));
  for (const Request& request : spec.requests) {
    features.add("{} resumed {}", name_of(request.values.pattern), request.resumed);
    features.add("shared prefix {}", request.prefix > 0);
  }
  for (const Step& step : spec.steps) add_step_features(spec, step, features);
  return std::move(features).all();
}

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
