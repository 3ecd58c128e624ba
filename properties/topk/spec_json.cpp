// The file format of a top-K case.
#include <fmt/core.h>

#include "properties/errors.h"
#include "properties/format/fields.h"
#include "properties/topk/recording.h"
#include "properties/topk/spec.h"

namespace samebits::harness::topk {

constexpr Bounds kPosition = {0, kTopkMaxWidth};

void describe(Fields& fields, Values& values) {
  fields.required("pattern", values.pattern);
  fields.optional("offset", values.offset);
  fields.optional("scale", values.scale);
}

void describe(Fields& fields, Mark& mark) {
  fields.required("place", mark.place);
  fields.required("count", mark.count, kPosition);
  fields.optional("skip", mark.skip, kPosition);
  fields.optional("run", mark.run, {1, kTopkMaxWidth});
  fields.optional("period", mark.period, {1, kTopkMaxWidth});
  fields.required("scores", mark.values);
}

void describe(Fields& fields, Hints& hints) {
  fields.required("pattern", hints.pattern);
  fields.optional("value", hints.value);
}

void describe(Fields& fields, Request& request) {
  fields.optional("seed", request.seed);
  fields.required("length", request.length);
  fields.optional("start", request.start, kPosition);
  fields.optional("tokens", request.tokens, {1, kMaxStepRows});
  fields.optional("copies", request.copies, {1, kMaxStepRows});
  fields.optional("ragged", request.ragged, {0, 1 << 30});
  fields.optional("row", request.row, {.low = -1});
  fields.optional("scores", request.scores);
  fields.optional("marks", request.marks);
  fields.optional("hints", request.hints);
}

void describe(Fields& fields, Step& step) {
  fields.optional("batch", step.batch, {0, kMaxRequests - 1});
  fields.optional("advance", step.advance, kPosition);
  fields.optional("graph", step.graph);
}

void describe(Fields& fields, Geometry& geometry) {
  fields.optional("dtype", geometry.dtype);
  fields.required("k", geometry.k, {1, kTopkMaxK});
  fields.optional("width", geometry.width, kPosition);
  fields.optional("next_n", geometry.next_n, {1, kMaxNextN});
  fields.optional("compress_ratio", geometry.compress_ratio, {1, 1024});
}

void describe(Fields& fields, Options& options) {
  fields.optional("engine", options.engine);
  fields.optional("per_row_lengths", options.per_row_lengths);
  fields.optional("longest_row", options.longest_row, kPosition);
  fields.optional("maxima", options.maxima);
  fields.optional("launches", options.launches, {0, 10'000});
}

void describe(Fields& fields, Extras& extras) {
  fields.optional("page_size", extras.page_size, kPosition);
  fields.optional("page_stride", extras.page_stride, {0, INT32_MAX});
  fields.optional("missing_pages", extras.missing_pages);
  fields.optional("offsets", extras.offsets);
  fields.optional("indices", extras.indices);
  fields.optional("values", extras.values);
  fields.optional("slots", extras.slots, {0, kMaxSlots});
}

void describe(Fields& fields, Layout& layout) {
  fields.optional("logits", layout.logits);
  fields.optional("lengths", layout.lengths);
  fields.optional("hints", layout.hints);
  fields.optional("out", layout.out);
  fields.optional("maxima", layout.maxima);
}

void describe(Fields& fields, Spec& spec) {
  describe(fields, spec.header);
  fields.required("geometry", spec.geometry);
  fields.optional("options", spec.options);
  fields.optional("extras", spec.extras);
  fields.optional("layout", spec.layout);
  fields.optional("tensors", spec.tensors);
  fields.optional("requests", spec.requests);
  fields.optional("steps", spec.steps);
}

Spec parse_spec(std::string_view json, const std::string& source,
                const std::filesystem::path& folder) {
  Spec spec;
  Fields::read(json, source, [&](Fields& fields) {
    fields.object(spec);
    if (!spec.tensors.empty()) {
      try {
        attach_recording(spec, folder);
      } catch (const InputError& error) {
        fields.fail("tensors", fmt::format("cannot be used: {}", error.what()));
      }
    } else if (spec.geometry.width == Geometry::kUnset) {
      fields.fail("geometry.width", "is missing");
    }
    if (const auto problem = problem_with(spec)) fields.fail(problem->field, problem->complaint);
  });
  return spec;
}

std::string spec_json(const Spec& spec, bool indent) { return to_json(spec, indent); }

}  // namespace samebits::harness::topk
