#include "properties/topk/features.h"

#include <algorithm>
#include <utility>

#include "properties/case/features.h"

namespace samebits::harness::topk {
namespace {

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

}  // namespace

std::vector<std::string> coarse_features(const Spec& spec) {
  Features features;
  const Geometry& geometry = spec.geometry;
  features.add("{} k {}", name_of(geometry.dtype), magnitude_of(geometry.k));
  features.add("drafts {} compressed {}", geometry.next_n > 1, geometry.compress_ratio > 1);
  features.add("per row {} bounded {}", spec.options.per_row_lengths, spec.options.longest_row > 0);
  features.add("{} with {} maxima", name_of(spec.options.engine), name_of(spec.options.maxima));
  const Extras& extras = spec.extras;
  features.add("pages {} missing {} offsets {}", magnitude_of(extras.page_size),
               extras.missing_pages, extras.offsets);
  features.add("slots {} steps {}", magnitude_of(extras.slots), spec.steps.size() > 1);
  features.add_view("logits", spec.layout.logits);
  features.add_view("out", spec.layout.out);
  features.add("far {}",
               std::max(spec.layout.logits.row_gap, spec.layout.out.row_gap) > kTopkMaxWidth);
  for (const Step& step : spec.steps) features.add("rows {}", magnitude_of(spec.rows_of(step)));
  for (const Request& request : spec.requests) add_request_features(spec, request, features);
  return std::move(features).all();
}

}  // namespace samebits::harness::topk
