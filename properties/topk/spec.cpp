#include "properties/topk/spec.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "properties/topk/recording.h"

namespace samebits::harness::topk {
namespace {

using Check = std::optional<Problem>;

template <class Value, class... Args>
Problem refuse(std::string field, const Value& value, fmt::format_string<Args...> allowed,
               Args&&... args) {
  return {std::move(field), fmt::format("is {}; allowed: {}", value,
                                        fmt::format(allowed, std::forward<Args>(args)...))};
}

Check check_count(const std::string& field, size_t count, size_t least, size_t most) {
  if (count >= least && count <= most) return {};
  return Problem{field, fmt::format("has {} entries; allowed: {} to {}", count, least, most)};
}

/// A field that the operator would ignore is more likely a mistake than a comment.
Check check_operator_fields(const Spec& spec) {
  if (spec.is_decode()) return {};
  const Geometry& geometry = spec.geometry;
  if (geometry.next_n != 1) return refuse("geometry.next_n", geometry.next_n, "1 in prefill");
  if (geometry.compress_ratio != 1) {
    return refuse("geometry.compress_ratio", geometry.compress_ratio, "1 in prefill");
  }
  if (spec.options.per_row_lengths)
    return refuse("options.per_row_lengths", true, "false in prefill");
  if (spec.options.maxima != Maxima::kNone)
    return refuse("options.maxima", name_of(spec.options.maxima), "none in prefill");
  return {};
}

Check check_request(const Spec& spec, const Request& request) {
  if (auto problem = check_count("marks", request.marks.size(), 0, kMaxMarks)) return problem;
  if (spec.is_decode()) {
    if (request.start != 0) return refuse("start", request.start, "0 in decode");
    if (request.tokens != 1) return refuse("tokens", request.tokens, "1 in decode; see next_n");
  } else if (request.hints.pattern != HintPattern::kNone) {
    return refuse("hints.pattern", name_of(request.hints.pattern), "none in prefill");
  }
  const int64_t recorded_rows = spec.recording ? spec.recording->rows() : 0;
  if (request.row >= 0 && int64_t{request.row} + spec.rows_of(request) > recorded_rows) {
    return refuse("row", request.row, "a place for {} rows among the {} that tensors holds",
                  spec.rows_of(request), recorded_rows);
  }
  if (request.hints.pattern == HintPattern::kRecorded &&
      (request.row < 0 || !spec.recording->has_hints(spec.geometry.k))) {
    return refuse("hints.pattern", "recorded",
                  "that only with row, and hints of k columns in tensors");
  }
  return {};
}

/// Also follows each request's length through the steps.
Check check_steps(const Spec& spec) {
  std::vector<int64_t> advanced(spec.requests.size());
  for (size_t index = 0; index < spec.steps.size(); ++index) {
    const Step& step = spec.steps[index];
    for (const int id : spec.batch_of(step)) {
      if (id >= std::ssize(spec.requests)) {
        return refuse(fmt::format("steps[{}].batch", index), id, "requests 0 to {}",
                      spec.requests.size() - 1);
      }
      const Request& request = spec.requests[id];
      const int64_t length = request.length + (advanced[id] += step.advance);
      const int64_t most = spec.is_decode() ? INT32_MAX : spec.geometry.width - request.start;
      if (length > most) {
        return refuse(fmt::format("requests[{}].length", id), length,
                      "at most {}, advances included{}", most,
                      spec.is_decode() ? "" : " (geometry.width - start)");
      }
    }
  }
  return {};
}

Check check_size(const Spec& spec) {
  const auto [dtype, k, width, next_n, ratio] = spec.geometry;
  int64_t elements = 0;
  for (size_t index = 0; index < spec.steps.size(); ++index) {
    const int64_t rows = spec.rows_of(spec.steps[index]);
    const std::string step = fmt::format("steps[{}]", index);
    if (rows > kMaxStepRows) {
      return Problem{step, fmt::format("has {} rows; allowed: at most {}", rows, kMaxStepRows)};
    }
    elements += rows * (width + k);
    if (elements > kMaxElements) {
      return Problem{step,
                     fmt::format("brings rows * (geometry.width + k) to {}; allowed: at most {}",
                                 elements, kMaxElements)};
    }
    const Layout& layout = spec.layout;
    for (const auto& [name, extent] :
         {std::pair{"logits", layout.logits.extent(rows, width)},
          {"lengths", layout.lengths.extent(1, rows)},
          {"hints", layout.hints.extent(rows, k)},
          {"maxima", layout.maxima.extent(rows, width / kTopkBlock + 1)},
          {"out", layout.out.extent(rows, k)}}) {
      if (extent <= kMaxExtent) continue;
      return Problem{fmt::format("layout.{}", name),
                     fmt::format("spans {} elements; allowed: at most {}", extent, kMaxExtent)};
    }
  }
  return {};
}

}  // namespace

bool Spec::has_hints() const {
  return std::ranges::any_of(
      requests, [](const Request& request) { return request.hints.pattern != HintPattern::kNone; });
}

std::vector<int> Spec::batch_of(const Step& step) const {
  if (!step.batch.empty()) return step.batch;
  std::vector<int> all(requests.size());
  std::ranges::iota(all, 0);
  return all;
}

int64_t Spec::rows_of(const Step& step) const {
  int64_t rows = 0;
  for (const int id : batch_of(step)) rows += int64_t{requests[id].copies} * rows_of(requests[id]);
  return rows;
}

int64_t Spec::work(const Budget& budget) const {
  int64_t rows = 0;
  for (const Step& step : steps) rows += rows_of(step);
  return rows * (geometry.width + geometry.k + budget.row_cost);
}

std::string lacking(const Spec& spec, const Takes& takes) {
  if (!contains(takes.dtypes, spec.geometry.dtype))
    return std::string(name_of(spec.geometry.dtype));
  if (spec.geometry.k > takes.max_k) return "so large a k";
  if (!takes.ks.empty() && !contains(takes.ks, spec.geometry.k)) return "that k";
  if (spec.geometry.next_n > 1 && !takes.drafts) return "next_n";
  if (spec.geometry.compress_ratio > 1 && !takes.compression) return "compress_ratio";
  if (spec.geometry.width > takes.max_width) return "so wide a row";
  if (!contains(takes.engines, spec.options.engine))
    return fmt::format("the engine {}", name_of(spec.options.engine));
  if (spec.has_hints() && !takes.hints()) return "hints";
  if (spec.options.maxima != Maxima::kNone && !takes.maxima()) return "block maxima";
  if (spec.options.per_row_lengths && !takes.per_row_lengths) return "per-row lengths";
  return takes.strided || spec.layout == Layout{} ? "" : "strided tensors";
}

std::optional<Problem> problem_with(const Spec& spec) {
  if (auto problem = check_count("requests", spec.requests.size(), 1, kMaxRequests)) return problem;
  if (auto problem = check_count("steps", spec.steps.size(), 1, kMaxSteps)) return problem;
  if (auto problem = check_operator_fields(spec)) return problem;
  for (size_t id = 0; id < spec.requests.size(); ++id) {
    if (const auto problem = check_request(spec, spec.requests[id])) {
      return Problem{fmt::format("requests[{}].{}", id, problem->field), problem->complaint};
    }
  }
  if (auto problem = check_steps(spec)) return problem;
  return check_size(spec);
}

}  // namespace samebits::harness::topk
