#include "properties/topk/adapt.h"

#include <fmt/format.h>

#include <algorithm>

#include "properties/case/model.h"

namespace samebits::harness::topk {
namespace {

/// DeepSeek V4 runs its indexer on the layers that compress least.
int compress_ratio_of(const ModelConfig& model) {
  for (const char* name : {"compress_rates", "compress_ratios", "compress_rate_csa"}) {
    const std::set<int> ratios = model.numbers(name);
    if (const auto least = ratios.upper_bound(1); least != ratios.end())
      return std::min(*least, 1024);
  }
  return 1;
}

}  // namespace

std::vector<Spec> first_specs(const Contract& contract, const std::string& op) {
  const Takes takes = takes_of(contract, op);
  Spec spec;
  spec.header = {op, "", {Property::kLive, Property::kAccuracy}, {}};
  const int k = takes.drawn_ks().empty() ? std::min(takes.max_k, 16) : takes.drawn_ks().front();
  spec.geometry = {takes.dtypes.front(), k, std::min(4 * k, takes.max_width)};
  const int width = spec.geometry.width;
  spec.requests = {{.seed = 1, .length = width / 2, .start = spec.is_decode() ? 0 : width / 4}};
  return {spec};
}

std::string focus(const Contract& contract, const std::string& op, const ModelConfig* model) {
  Takes takes = takes_of(contract, op);
  if (model != nullptr) {
    if (!model->has("index_topk")) return "";
    // Every rank selects from whole rows, so the split changes nothing.
    takes.usual_ks = {model->size({"index_topk"}, kTopkMaxK)};
    takes.usual_ratio = compress_ratio_of(*model);
  } else if (takes.drawn_ks().empty()) {
    takes.usual_ks = {std::min(512, takes.max_k), std::min(2048, takes.max_k)};
  }
  return to_json(takes);
}

std::vector<std::string> left_out(const Contract& contract, const std::string& op) {
  const Takes takes = takes_of(contract, op);
  std::vector<std::string> list;
  const auto add = [&](bool is_left_out, std::string_view what) {
    if (is_left_out) list.emplace_back(what);
  };
  for (const DType dtype : all_of<DType>()) add(!contains(takes.dtypes, dtype), name_of(dtype));
  add(!takes.drawn_ks().empty(),
      fmt::format("K other than {}", fmt::join(takes.drawn_ks(), " or ")));
  add(!takes.strided, "strides");
  add(takes.strided && !contract.negative_strides, "negative strides");
  add(takes.nan == NanRule::kNever, "NaN");
  add(!takes.extras, "page tables, values and priors");
  if (op != kDecode) return list;
  add(!takes.drafts, "next_n");
  add(!takes.compression, "compress_ratio");
  add(!takes.per_row_lengths, "per-row lengths");
  add(!takes.hints(), "hints");
  add(!takes.maxima(), "block maxima");
  return list;
}

std::string compiled_form_of(const Spec& spec) {
  return fmt::format("{} {}", name_of(spec.geometry.dtype), spec.geometry.k);
}

Spec with_usual_options(Spec spec, const Contract& /*contract*/) { return spec; }

Spec with_switches(Spec spec, const Switches& switches) {
  TopkEngine& engine = spec.options.engine;
  engine = engine_from(engine, spec.is_decode(), [&](const char* name) {
    return switches.contains(name) ? std::optional(switches.at(name)) : std::nullopt;
  });
  if (!spec.is_decode() || engine < TopkEngine::kHinted) return spec;
  // The engine gets what it would have in serving.
  if (!spec.has_hints()) {
    for (Request& request : spec.requests) request.hints = {HintPattern::kStale};
  }
  if (engine == TopkEngine::kBlockSkipping && spec.options.maxima == Maxima::kNone)
    spec.options.maxima = Maxima::kExact;
  return spec;
}

bool is_taken(const Spec& spec, const Contract& contract) {
  const Takes takes = takes_of(contract, spec.header.op);
  return lacking(spec, takes).empty() &&
         (takes.usual_ks.empty() || contains(takes.usual_ks, spec.geometry.k));
}

std::optional<Spec> adapted_to(Spec spec, const Contract& contract) {
  if (is_taken(spec, contract)) return std::nullopt;
  const Takes takes = takes_of(contract, spec.header.op);
  Geometry& geometry = spec.geometry;
  if (!contains(takes.dtypes, geometry.dtype)) geometry.dtype = takes.dtypes.front();
  if (!takes.drawn_ks().empty()) {
    geometry.k =
        std::ranges::min(takes.drawn_ks(), {}, [&](int k) { return std::abs(k - geometry.k); });
  }
  if (!contains(takes.engines, spec.options.engine)) spec.options.engine = TopkEngine::kAuto;
  if (!takes.strided) spec.layout = {};
  if (!takes.maxima()) spec.options.maxima = Maxima::kNone;
  for (Request& request : spec.requests) {
    if (!takes.hints()) request.hints = {};
  }
  return !problem_with(spec) && is_taken(spec, contract) ? std::optional(spec) : std::nullopt;
}

}  // namespace samebits::harness::topk
