#include "properties/case/verdict.h"

#include "properties/format/fields.h"

namespace samebits::harness {

void describe(Fields& fields, Failure& failure) {
  fields.required("property", failure.property);
  fields.required("kind", failure.kind);
  fields.optional("detail", failure.detail);
  fields.optional("request", failure.request);
  fields.optional("step", failure.step);
  fields.optional("element", failure.element);
  fields.optional("expected", failure.expected);
  fields.optional("actual", failure.actual);
  fields.optional("kernel", failure.kernel);
  fields.optional("met_in", failure.met_in);
  fields.optional("picture", failure.picture);
  fields.optional("suspect", failure.suspect);
}

void describe(Fields& fields, Verdict& verdict) {
  fields.optional("failures", verdict.failures);
  fields.optional("skipped", verdict.skipped);
  fields.optional("checked", verdict.checked);
  fields.optional("kernels", verdict.kernels);
  fields.optional("probes", verdict.probes);
  fields.optional("target_seconds", verdict.target_seconds);
  fields.optional("microseconds", verdict.microseconds);
  fields.optional("floor_microseconds", verdict.floor_microseconds);
}

}  // namespace samebits::harness
