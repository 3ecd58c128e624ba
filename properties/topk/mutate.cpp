#include "properties/topk/mutate.h"

#include <algorithm>

#include "properties/case/draw.h"
#include "properties/case/features.h"
#include "properties/topk/generate.h"
#include "properties/topk/subject.h"

namespace samebits::harness::topk {
namespace {

using draw::between;
using draw::element_of;

void add_request_features(const Spec& spec, const Request& request, Features& features) {
  const int length = request.length / spec.geometry.compress_ratio;
  features.add("length {}", magnitude_of(length));
  features.add("length over k {}", std::clamp(length - spec.geometry.k, -2, 2));
  features.add("scores {}", name_of(request.scores.pattern));
  features.add("hints {}", name_of(request.hints.pattern));
  features.add("start aligned {}", request.start % 8 == 0);
  for (const Mark& mark : request.marks) {
    features.add("mark {} over k {}", name_of(mark.place), mark.count > spec.geometry.k);
    features.add("marked {}", name_of(mark.values.pattern));
  }
}

/// The width follows, so that the row is not cut short.
void change_length(Spec& spec, Request& request) {
  const int ratio = spec.geometry.compress_ratio;
  request.length = draw::nudged(request.length, 0, kTopkMaxWidth / 2);
  spec.geometry.width =
      std::clamp(request.start + request.length / ratio, spec.geometry.width, int{kTopkMaxWidth});
}

}  // namespace

std::vector<std::string> coarse_features(const Spec& spec) {
  Features features;
  const Geometry& geometry = spec.geometry;
  features.add("{} k {}", name_of(geometry.dtype), magnitude_of(geometry.k));
  features.add("drafts {} compressed {}", geometry.next_n > 1, geometry.compress_ratio > 1);
  features.add("per row {} bounded {}", spec.options.per_row_lengths, spec.options.longest_row > 0);
  features.add_view("logits", spec.layout.logits);
  features.add_view("out", spec.layout.out);
  features.add("far {}",
               std::max(spec.layout.logits.row_gap, spec.layout.out.row_gap) > kTopkMaxWidth);
  for (const Step& step : spec.steps) features.add("rows {}", magnitude_of(spec.rows_of(step)));
  for (const Request& request : spec.requests) add_request_features(spec, request, features);
  return std::move(features).all();
}

void mutate(Spec& spec, const Contract& contract) {
  const Takes takes = takes_of(contract, spec.header.op);
  Geometry& geometry = spec.geometry;
  Request& request = element_of(spec.requests);
  const int length = std::clamp(request.length / geometry.compress_ratio, 0, geometry.width);
  switch (between(0, 8)) {
    case 0:
    case 1: draw_scores(request, length, geometry, takes); break;
    case 2: request.hints = draw_hints(length); break;
    case 3: change_length(spec, request); break;
    case 4: request.copies = draw::nudged(request.copies, 1, kMaxStepRows); break;
    case 5: geometry.k = draw::nudged(geometry.k, 1, takes.max_k); break;
    case 6:
      for (Mark& mark : request.marks) mark.count = draw::nudged(mark.count, 0, length);
      break;
    default: cross(spec, draw_spec(contract, takes, spec.header.op));
  }
}

void cross(Spec& spec, const Spec& donor) {
  const Request& given = element_of(donor.requests);
  switch (between(0, 6)) {
    case 0: spec.header.machine = donor.header.machine; break;
    case 1: spec.geometry.dtype = donor.geometry.dtype; break;
    case 2: spec.options = donor.options; break;
    case 3: spec.layout = donor.layout; break;
    case 4: spec.steps = donor.steps; break;
    case 5:
      spec.geometry.width = std::max(spec.geometry.width, donor.geometry.width);
      spec.requests.insert(draw::place_in(spec.requests), given);
      break;
    default:
      Request& request = element_of(spec.requests);
      request.scores = given.scores;
      request.marks = given.marks;
  }
}

}  // namespace samebits::harness::topk
