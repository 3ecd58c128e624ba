#include "properties/topk/mutate.h"

#include <algorithm>

#include "properties/case/draw.h"

#include "properties/topk/generate.h"

namespace samebits::harness::topk {
namespace {

using draw::between;
using draw::element_of;

/// The width follows, so that the row is not cut short.
void change_length(Spec& spec, Request& request) {
  const int ratio = spec.geometry.compress_ratio;
  request.length = draw::nudged(request.length, 0, kTopkMaxWidth / 2);
  spec.geometry.width =
      std::clamp(request.start + request.length / ratio, spec.geometry.width, int{kTopkMaxWidth});
}

}  // namespace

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
  switch (between(0, 7)) {
    case 0: spec.header.machine = donor.header.machine; break;
    case 1: spec.geometry.dtype = donor.geometry.dtype; break;
    case 2: spec.options = donor.options; break;
    case 3: spec.layout = donor.layout; break;
    case 4: spec.steps = donor.steps; break;
    case 5: spec.extras = donor.extras; break;
    case 6:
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
