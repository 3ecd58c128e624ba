#include "properties/topk/takes.h"

#include "properties/target/parsed_takes.h"

namespace samebits::harness::topk {

void describe(Fields& fields, Edge& edge) {
  fields.optional("profile", edge.profile);
  fields.required("k", edge.k, {1, kTopkMaxK});
  fields.required("rows", edge.rows, {1, 1 << 16});
  fields.required("length", edge.length, {0, kTopkMaxWidth});
}

void describe(Fields& fields, Takes& takes) {
  fields.optional("dtypes", takes.dtypes);
  fields.optional("max_k", takes.max_k, {1, kTopkMaxK});
  fields.optional("max_width", takes.max_width, {1, kTopkMaxWidth});
  fields.optional("engines", takes.engines);
  fields.optional("per_row_lengths", takes.per_row_lengths);
  fields.optional("strided", takes.strided);
  fields.optional("extras", takes.extras);
  fields.optional("makes_maxima", takes.makes_maxima);
  fields.optional("edges", takes.edges);
  fields.optional("capacities", takes.capacities, {1, kTopkMaxWidth - 1});
  fields.optional("ks", takes.ks, {1, kTopkMaxK});
  fields.optional("drafts", takes.drafts);
  fields.optional("compression", takes.compression);
  fields.optional("ties", takes.ties);
  fields.optional("nan", takes.nan);
  fields.optional("order", takes.order);
  fields.optional("usual_ks", takes.usual_ks, {1, kTopkMaxK});
  fields.optional("usual_ratio", takes.usual_ratio, {0, 1024});
  if (takes.dtypes.empty()) fields.fail("dtypes", "is empty");
  if (!contains(takes.engines, TopkEngine::kAuto)) fields.fail("engines", "lacks auto");
}

Takes takes_of(const Contract& contract, const std::string& op) {
  return parsed_takes<Takes>(contract, op);
}

}  // namespace samebits::harness::topk
