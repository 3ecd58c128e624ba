#include "properties/recurrent/spec.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "properties/recurrent/recording.h"
#include "samebits/gated_norm.h"

namespace samebits::harness::recurrent {
namespace {

using MaybeProblem = std::optional<Problem>;

constexpr size_t kMostOwnViews = 64;

bool is_pool(const std::string& tensor) {
  return tensor == "state" || tensor == "conv_state" || tensor.ends_with("snapshots");
}

Problem above(const std::string& field, int64_t value, int64_t limit, std::string_view unit) {
  return {field, fmt::format("has {} {}; allowed: up to {}", value, unit, limit)};
}

MaybeProblem geometry_problem(const Spec& spec) {
  const Geometry& geometry = spec.geometry;
  if (geometry.dtype == DType::kF32) return Problem{"geometry.dtype", "is f32; allowed: bf16, f16"};
  if (geometry.heads % geometry.groups != 0) {
    return Problem{"geometry.groups", fmt::format("is {}; allowed: a divisor of heads, which is {}",
                                                  geometry.groups, geometry.heads)};
  }
  if (geometry.key_dim % 4 != 0) {
    return Problem{"geometry.key_dim",
                   fmt::format("is {}; allowed: a multiple of 4", geometry.key_dim)};
  }
  if (spec.has_scan() && geometry.value_dim > kRecurrentMaxValueDim) {
    return above("geometry.value_dim", geometry.value_dim, kRecurrentMaxValueDim, "elements");
  }
  if (spec.in_channels() > kRecurrentMaxChannels / 2) {
    return above("geometry", spec.in_channels(), kRecurrentMaxChannels / 2, "channels");
  }
  if (spec.has_norm() && spec.norm_size() > kNormMaxGroupSize) {
    return above("geometry", spec.norm_size(), kNormMaxGroupSize, "channels in a norm group");
  }
  if (spec.options.dt_max < spec.options.dt_min)
    return Problem{"options.dt_max", "is below dt_min"};
  return {};
}

MaybeProblem layout_problem(const Layout& layout) {
  for (const auto& [name, view] : {std::pair{"activations", layout.activations},
                                   {"gates", layout.gates},
                                   {"weights", layout.weights},
                                   {"metadata", layout.metadata},
                                   {"out", layout.out},
                                   {"pools", layout.pools}}) {
    if (view.row_gap <= kMaxGap) continue;
    return Problem{
        fmt::format("layout.{}.row_gap", name),
        fmt::format("is {}; allowed: up to {}, or use layout.far", view.row_gap, kMaxGap)};
  }
  if (layout.own.size() > kMostOwnViews)
    return above("layout.own", std::ssize(layout.own), kMostOwnViews, "entries");
  for (const auto& [tensor, view, head_gap] : layout.own) {
    if (is_pool(tensor) && (view.transposed || view.column_stride != 1))
      return Problem{"layout.own",
                     "gives a pool a column stride or transposes it; a slot must be dense"};
  }
  if (layout.pools.transposed || layout.pools.column_stride != 1) {
    return Problem{"layout.pools", "has a column stride or is transposed; a slot must be dense"};
  }
  return {};
}

/// The field is below the row.
MaybeProblem row_problem(const Spec& spec, const Row& row) {
  if (row.request >= std::ssize(spec.requests)) {
    return Problem{"request", fmt::format("is {}, but there are {} requests", row.request,
                                          spec.requests.size())};
  }
  if (row.kind != RowKind::kPrefill && row.tokens > kMaxDrafts) {
    return Problem{"tokens", fmt::format("is {}; allowed: up to {}, or more in a prefill",
                                         row.tokens, kMaxDrafts)};
  }
  if (row.kind == RowKind::kVerify) {
    // Drafts overwrite the oldest input in the window, so there is no way back to before them.
    const int fewest = spec.serving.speculation == Speculation::kWindow ? 1 : 0;
    if (row.accept < fewest || row.accept > row.tokens) {
      return Problem{"accept", fmt::format("is {}; allowed: {} to tokens, which is {}", row.accept,
                                           fewest, row.tokens)};
    }
    if (row.move || !row.snapshots.empty())
      return Problem{"kind", "is verify, which takes neither move nor snapshots"};
  } else if (row.accept != 1) {
    return Problem{"accept", "is only for verify rows"};
  }
  if (row.snapshots.size() > kMaxSnapshots)
    return above("snapshots", std::ssize(row.snapshots), kMaxSnapshots, "entries");
  if (!std::ranges::is_sorted(row.snapshots) ||
      (!row.snapshots.empty() && row.snapshots.back() > row.tokens)) {
    return Problem{"snapshots", fmt::format("must ascend, up to tokens, which is {}", row.tokens)};
  }
  return {};
}

int saves_of(const Row& row) {
  if (row.request < 0) return 0;
  return 1 + (row.kind == RowKind::kVerify ? row.tokens : static_cast<int>(row.snapshots.size()));
}

MaybeProblem step_problem(const Spec& spec, const Step& step, const std::string& path,
                          int64_t& elements) {
  if (step.rows.empty()) return Problem{path + ".rows", "is empty"};
  std::set<int> seen;
  int64_t rows = 0;
  int64_t tokens = step.spare_tokens;
  for (size_t index = 0; index < step.rows.size(); ++index) {
    const Row& row = step.rows[index];
    MaybeProblem problem = row_problem(spec, row);
    if (!problem && row.request >= 0 && !seen.insert(row.request).second) {
      problem = {"request", "already has a row in this step"};
    }
    if (problem)
      return Problem{fmt::format("{}.rows[{}].{}", path, index, problem->field),
                     problem->complaint};
    const int64_t copies = spec.copies_of(row);
    rows += copies;
    tokens += copies * row.tokens;
    if (rows > kMaxStepRows) return above(path, rows, kMaxStepRows, "rows or more");
    elements += copies * saves_of(row) *
                (spec.state_size() + spec.in_channels() * (spec.has_conv() ? 3 : 0));
  }
  if (tokens > kMaxStepTokens) return above(path, tokens, kMaxStepTokens, "tokens");
  elements += tokens * (spec.in_channels() + spec.out_channels());
  for (const auto& [tensor, view, head_gap] : spec.layout.own) {
    // Wider gaps are never touched.
    const int64_t gap = is_pool(tensor) || view.row_gap > kMaxWatchedGap ? 0 : view.row_gap;
    elements += (view.transposed ? spec.in_channels() : tokens) * gap +
                tokens * spec.geometry.heads * head_gap;
  }
  return {};
}

std::vector<Feature> features_of(const Spec& spec, const Row& row) {
  std::vector<Feature> needed;
  const auto need = [&](Feature feature, bool when) {
    if (when) needed.push_back(feature);
  };
  const bool has_snapshots = saves_of(row) > 1;
  need(Feature::kPadding, row.request < 0 || row.tokens == 0);
  if (row.request < 0) return needed;
  const Request& request = spec.requests[row.request];
  need(Feature::kReset, !request.resumed);
  need(Feature::kWriteSlots,
       row.move || request.prefix > 0 || (row.kind != RowKind::kPrefill && row.tokens > 1));
  need(Feature::kSnapshots, has_snapshots);
  need(Feature::kCommit, has_snapshots && spec.serving.speculation == Speculation::kCommit);
  return needed;
}

std::set<Feature> features_of(const Spec& spec, const Takes& takes) {
  std::set<Feature> needed;
  if (spec.layout != Layout{}) needed.insert(Feature::kStrided);
  const Geometry& geometry = spec.geometry;
  const bool has_usual_types = geometry.weight_dtype == geometry.dtype &&
                               geometry.parameter_dtype == DType::kF32 && !geometry.f32_conv_state;
  const bool has_usual_width = geometry.width == Geometry{}.width || !takes.drawn_shapes().empty();
  Options usual = takes.usual_options();
  usual.numerics = spec.options.numerics;
  if (spec.options != usual || !has_usual_types || !has_usual_width)
    needed.insert(Feature::kOptions);
  if (spec.serving.pad_slot >= 0 && takes.pad_slots.empty()) needed.insert(Feature::kPadding);
  if (spec.serving.speculation == Speculation::kWindow && spec.has_conv())
    needed.insert(Feature::kConvWindow);
  for (const Step& step : spec.has_batch() ? spec.steps : std::vector<Step>{}) {
    if (step.spare_tokens > 0) needed.insert(Feature::kPadding);
    for (const Row& row : step.rows) {
      for (const Feature feature : features_of(spec, row)) needed.insert(feature);
    }
  }
  return needed;
}

std::string lacking_conventions(const Spec& spec, const Takes& takes) {
  if (!spec.has_batch()) return "";
  const bool has_other_gates = takes.gates != Gates::kAsOptions &&
                               spec.options.prepared_gates != takes.usual_options().prepared_gates;
  if (spec.has_scan() && (has_other_gates || (takes.gates == Gates::kDecay && spec.recording)))
    return "that form of the gates";
  if (!takes.pad_slots.empty() && !contains(takes.pad_slots, spec.serving.pad_slot))
    return "that pad_slot";
  std::set<int> seen;
  for (const Step& step : spec.steps) {
    for (const Row& row : step.rows) {
      if (!takes.prefill && (row.tokens > 1 || row.kind == RowKind::kPrefill)) return "prefill";
      if (takes.resumes || row.request < 0) continue;
      if (spec.requests[row.request].resumed || !seen.insert(row.request).second)
        return "initial states";
    }
  }
  return "";
}

}  // namespace

Shape Spec::shape() const {
  return {geometry.heads, geometry.groups, geometry.value_dim, geometry.key_dim, geometry.width};
}

void Spec::take_shape(const Shape& shape) {
  geometry.heads = shape.heads;
  geometry.value_dim = shape.value_dim;
  if (has_conv()) geometry.width = shape.width;
  if (!has_scan()) return;
  geometry.groups = shape.groups;
  geometry.key_dim = shape.key_dim;
}

bool Spec::has_shape_among(const std::vector<Shape>& shapes) const {
  return shapes.empty() || std::ranges::any_of(shapes, [&](const Shape& listed) {
           Spec other;
           other.header.op = header.op;
           other.geometry = geometry;
           other.take_shape(listed);
           return other.geometry == geometry;
         });
}

int64_t Spec::work_of(const Row& row, const Budget& budget) const {
  const int64_t blocks = (has_scan() ? geometry.heads * ((geometry.value_dim + 63) / 64) : 0) +
                         (has_conv() ? in_channels() / 512 + 1 : 0) +
                         (has_norm() ? out_channels() / 1024 + 1 : 0);
  // Warps come whole, so a few rows of state cost as much as sixteen.
  const int64_t stepped =
      has_scan() ? geometry.heads * std::max(geometry.value_dim, 16) * geometry.key_dim : 0;
  const int64_t token = stepped / 16 + in_channels() + blocks * budget.row_cost / 100;
  const int64_t save = state_size() / 2 + (has_conv() ? 3 * in_channels() : 0);
  // A chunk costs the same however few tokens, rows and columns it has.
  const bool is_chunked =
      has_scan() && options.numerics == Numerics::kChunked && row.kind == RowKind::kPrefill;
  const int64_t chunks = is_chunked ? blocks * saves_of(row) * budget.row_cost / 4 : 0;
  return chunks + row.tokens * token + saves_of(row) * save + blocks * budget.row_cost / 16 + 64;
}

int64_t Spec::work(const Budget& budget) const {
  int64_t total = 0;
  for (const Step& step : steps) {
    for (const Row& row : step.rows) total += copies_of(row) * work_of(row, budget);
  }
  return total;
}

MaybeProblem problem_with(const Spec& spec) {
  if (MaybeProblem problem = geometry_problem(spec)) return problem;
  if (MaybeProblem problem = layout_problem(spec.layout)) return problem;
  if (MaybeProblem problem = recording_problem(spec)) return problem;
  int64_t copies = 0;
  for (size_t index = 0; index < spec.requests.size(); ++index) {
    copies += spec.requests[index].copies;
    if (spec.requests[index].prefix > 0 && !spec.requests[index].resumed) {
      return Problem{fmt::format("requests[{}].prefix", index), "is only for resumed requests"};
    }
  }
  if (copies > kMaxRequests) return above("requests", copies, kMaxRequests, "copies in all");
  if (spec.steps.empty()) return Problem{"steps", "is empty"};
  if (spec.steps.size() > kMaxSteps)
    return above("steps", std::ssize(spec.steps), kMaxSteps, "entries");
  int64_t elements = 0;
  for (size_t index = 0; index < spec.steps.size(); ++index) {
    if (auto problem =
            step_problem(spec, spec.steps[index], fmt::format("steps[{}]", index), elements))
      return problem;
  }
  int highest = spec.serving.pad_slot;
  for (const Request& request : spec.requests) highest = std::max(highest, request.slot);
  elements += highest * (spec.state_size() + spec.in_channels());
  if (elements > kMaxElements)
    return above("steps", elements, kMaxElements, "elements of tokens and states");
  return {};
}

std::string lacking(const Spec& spec, const Takes& takes) {
  const Geometry& geometry = spec.geometry;
  if (!contains(takes.dtypes, geometry.dtype)) return std::string(name_of(geometry.dtype));
  const auto refuses = [](const std::vector<int>& sizes, int size) {
    return !sizes.empty() && !contains(sizes, size);
  };
  if (spec.has_scan()) {
    if (!contains(takes.state_dtypes, geometry.state_dtype))
      return fmt::format("{} state", name_of(geometry.state_dtype));
    if (refuses(takes.key_dims, geometry.key_dim)) return "that key_dim";
  }
  if (refuses(takes.value_dims, geometry.value_dim)) return "that value_dim";
  if (!spec.has_shape_among(takes.shapes)) return "that shape";
  if (std::string what = lacking_conventions(spec, takes); !what.empty()) return what;

  for (const Feature feature : features_of(spec, takes)) {
    if (!takes.has(feature)) return fmt::format("the feature {}", name_of(feature));
  }
  return "";
}

}  // namespace samebits::harness::recurrent
