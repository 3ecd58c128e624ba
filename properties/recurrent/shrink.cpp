#include "properties/recurrent/shrink.h"

#include <algorithm>

#include "properties/case/candidates.h"

namespace samebits::harness::recurrent {
namespace {

constexpr uint32_t kSmallSeeds = 4;

/// With more rows than this, only groups of them are dropped, which keeps the candidates few.
constexpr size_t kFewRows = 24;

/// Drops the steps that have no rows, and the requests that no row names.
void tidy(Spec& spec) {
  std::erase_if(spec.steps, [](const Step& step) { return step.rows.empty(); });
  std::vector<int> numbers(spec.requests.size(), -1);
  std::vector<Request> named;
  for (Step& step : spec.steps) {
    for (Row& row : step.rows) {
      if (row.request < 0) continue;
      if (numbers[row.request] < 0) {
        numbers[row.request] = static_cast<int>(named.size());
        named.push_back(spec.requests[row.request]);
      }
      row.request = numbers[row.request];
      if (row.kind == RowKind::kVerify) row.accept = std::min(row.accept, row.tokens);
      for (int& position : row.snapshots) position = std::min(position, row.tokens);
    }
  }
  spec.requests = std::move(named);
}

void drop_recording(Spec& spec) {
  spec.tensors.clear();
  spec.recording = nullptr;
  for (Request& request : spec.requests) request.recorded = {};
}

class Shrinker : Candidates<Spec> {
 public:
  explicit Shrinker(const Spec& spec) : Candidates(spec, tidy) {}

  std::vector<Spec> run() && {
    if (spec().recording) offer(drop_recording);
    drop_rows();

    shrink_geometry();
    shrink_settings();
    size_t rows = 0;
    for (const Step& step : spec().steps) rows += step.rows.size();
    if (rows <= kFewRows) {
      for (size_t id = 0; id < spec().requests.size(); ++id) shrink_request(id);
      for (size_t step = 0; step < spec().steps.size(); ++step) {
        for (size_t row = 0; row < spec().steps[step].rows.size(); ++row) shrink_row(step, row);
      }
    }
    shrink_options();
    return std::move(*this).found();
  }

 private:
  /// Halves of `count` things, then quarters, and so on for as long as there are few.
  void drop_ranges(size_t count, const std::function<void(Spec&, int, int)>& drop) {
    for (size_t size = (count + 1) / 2; size > 0 && count / size <= kFewRows;
         size = size == 1 ? 0 : (size + 1) / 2) {
      for (size_t first = 0; first < count; first += size) {
        offer([&](Spec& spec) {
          drop(spec, static_cast<int>(first), static_cast<int>(std::min(first + size, count)));
        });
      }
    }
  }

  void drop_rows() {
    drop_ranges(spec().steps.size(), [](Spec& spec, int from, int to) {
      spec.steps.erase(spec.steps.begin() + from, spec.steps.begin() + to);
    });
    drop_ranges(spec().requests.size() + 1, [](Spec& spec, int from, int to) {
      for (Step& step : spec.steps) {
        std::erase_if(step.rows, [&](const Row& row) {
          return row.request + 1 >= from && row.request + 1 < to;
        });
      }
    });
    for (size_t step = 0; step < std::min(spec().steps.size(), kFewRows); ++step) {
      drop_ranges(spec().steps[step].rows.size(), [&](Spec& spec, int from, int to) {
        std::vector<Row>& rows = spec.steps[step].rows;
        rows.erase(rows.begin() + from, rows.begin() + to);
      });
      offer([&](Spec& spec) { spec.steps[step] = {spec.steps[step].rows}; });
    }
  }

  void shrink_geometry() {
    const Geometry& geometry = spec().geometry;
    offer([](Spec& spec) { spec.geometry.heads = spec.geometry.groups = 1; });
    offer([&](Spec& spec) {
      spec.geometry.heads /= geometry.groups;
      spec.geometry.groups = 1;
    });
    shrink_number([](Spec& spec) -> int& { return spec.geometry.heads; }, geometry.groups);
    for (const int size : {1, 8, 16}) {
      offer([&](Spec& spec) { spec.geometry.value_dim = std::min(size, geometry.value_dim); });
    }
    shrink_number([](Spec& spec) -> int& { return spec.geometry.value_dim; }, 1);
    for (const int size : {4, 64, 128}) {
      offer([&](Spec& spec) {
        spec.geometry.key_dim =
            spec.has_scan() ? std::min(size, geometry.key_dim) : Geometry{}.key_dim;
      });
    }
    reset(&Spec::geometry, &Geometry::dtype, &Geometry::state_dtype, &Geometry::weight_dtype,
          &Geometry::parameter_dtype, &Geometry::f32_conv_state, &Geometry::width);
  }

  void shrink_settings() {
    offer([](Spec& spec) { spec.layout = {}; });
    offer([](Spec& spec) { spec.options = {.numerics = spec.options.numerics}; });
    reset(&Spec::header, &Header::machine);
    // The seed picks what properties try. Another may show the fault in fewer rows.
    for (uint32_t seed = 0; seed < kSmallSeeds; ++seed) {
      offer([seed](Spec& spec) {
        spec.header.machine.seed = std::min(spec.header.machine.seed, seed);
      });
    }
    reset(&Spec::serving, &Serving::speculation, &Serving::pad_slot, &Serving::longest_row);
    reset(&Spec::weights, &Weights::decay, &Weights::seed);
  }

  void shrink_options() {
    reset(&Spec::layout, &Layout::activations, &Layout::gates, &Layout::weights, &Layout::metadata,
          &Layout::out, &Layout::pools, &Layout::fused, &Layout::staggered, &Layout::head_gap,
          &Layout::conv_channels_last, &Layout::wide_offsets, &Layout::far, &Layout::far_bits);
    reset(&Spec::options, &Options::numerics, &Options::conv_bias, &Options::silu,
          &Options::l2_norm, &Options::prepared_gates, &Options::double_beta, &Options::scale,
          &Options::dt_bias, &Options::d, &Options::z, &Options::dt_min, &Options::dt_max,
          &Options::gate_first, &Options::shared_norm_weight, &Options::epsilon);
    for (ptrdiff_t index = 0; index < std::ssize(spec().layout.own); ++index)
      offer([&](Spec& spec) { spec.layout.own.erase(spec.layout.own.begin() + index); });
  }

  void shrink_request(size_t id) {
    const auto request = [id](Spec& spec) -> Request& { return spec.requests[id]; };
    shrink_number([&](Spec& spec) -> int& { return request(spec).copies; }, 1);
    reset(request, &Request::values, &Request::prefix, &Request::resumed, &Request::slot,
          &Request::seed, &Request::recorded);
    reset([&](Spec& spec) -> Values& { return request(spec).values; }, &Values::pattern,
          &Values::scale, &Values::wide_gates);
  }

  void shrink_row(size_t step, size_t index) {
    const auto row = [=](Spec& spec) -> Row& { return spec.steps[step].rows[index]; };
    offer([&](Spec& spec) { row(spec) = {row(spec).request}; });
    // A fault may need many tokens, and not many rows.
    offer([&](Spec& spec) {
      const int copies = spec.copies_of(row(spec));
      if (copies == 1) return;
      row(spec) = {row(spec).request, RowKind::kPrefill, row(spec).tokens * copies};
      spec.requests[row(spec).request].copies = 1;
    });
    shrink_number([&](Spec& spec) -> int& { return row(spec).tokens; }, 1);
    reset(row, &Row::snapshots, &Row::move, &Row::accept, &Row::kind);
    for (size_t entry = 0;
         entry < std::min(spec().steps[step].rows[index].snapshots.size(), kFewRows); ++entry) {
      offer([&](Spec& spec) { row(spec).snapshots = {row(spec).snapshots[entry]}; });
    }
  }
};

}  // namespace

std::vector<Spec> simpler_specs(const Spec& spec) { return Shrinker(spec).run(); }

std::optional<Spec> scale_down(const Spec& spec, const Contract& contract) {
  const auto fits = [&](const Spec& one) {
    return one.work(contract.budget) <= large_work(contract.budget);
  };
  if (fits(spec)) return std::nullopt;
  const Takes takes = takes_of(contract, spec.header.op);
  const bool any_shape = takes.drawn_shapes().empty() && !spec.recording;
  const bool any_value_dim = any_shape && takes.value_dims.empty();
  Spec scaled = spec;
  Geometry& geometry = scaled.geometry;
  if (any_shape) geometry.heads /= std::exchange(geometry.groups, 1);
  while (!fits(scaled)) {
    const auto most = std::ranges::max_element(scaled.requests, {}, &Request::copies);
    if (most != scaled.requests.end() && most->copies > 2) {
      most->copies /= 2;
    } else if (any_value_dim && geometry.value_dim > 16) {
      geometry.value_dim = (geometry.value_dim + 15) / 16 * 8;
    } else if (any_shape && geometry.heads > 1) {
      geometry.heads /= 2;
    } else {
      break;
    }
  }
  return scaled;
}

}  // namespace samebits::harness::recurrent
