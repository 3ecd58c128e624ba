#include "properties/topk/shrink.h"

#include <algorithm>
#include <functional>

#include "properties/case/candidates.h"
#include "properties/topk/batch.h"

namespace samebits::harness::topk {
namespace {

/// With more requests than this, only groups of them are dropped. That keeps the candidates for a
/// recorded batch linear in its size.
constexpr int kFewRequests = 16;

class Shrinker : Candidates<Spec> {
 public:
  explicit Shrinker(const Spec& spec) : Candidates(spec) {}

  std::vector<Spec> run() && {
    shrink_steps();
    drop_requests();
    for_each_request(&Shrinker::shrink_rows);
    shrink_settings();
    shrink_extras();
    shrink_geometry();
    for_each_request(&Shrinker::shrink_length);
    shrink_number([](Spec& spec) -> int& { return spec.geometry.k; }, 1);
    for_each_request(&Shrinker::shrink_values);
    return std::move(*this).found();
  }

 private:
  void offer_for(size_t id, const std::function<void(Request&)>& change) {
    offer([&](Spec& spec) { change(spec.requests[id]); });
  }

  void for_each_request(void (Shrinker::*shrink)(size_t)) {
    if (spec().requests.size() > kFewRequests) return;
    for (size_t id = 0; id < spec().requests.size(); ++id) (this->*shrink)(id);
  }

  void shrink_steps() {
    for (size_t index = 0; index < spec().steps.size(); ++index) {
      // A dropped step's advance is kept, so that the later steps see the same rows.
      const auto fold_advance = [index](Spec& spec) {
        Step& step = spec.steps[index];
        for (const int id : spec.batch_of(step)) spec.requests[id].length += step.advance;
        step.advance = 0;
      };
      offer([&](Spec& spec) {
        fold_advance(spec);
        spec.steps.erase(spec.steps.begin() + static_cast<ptrdiff_t>(index));
      });
      offer(fold_advance);
      offer([&](Spec& spec) { spec.steps[index].graph = true; });
      offer([&](Spec& spec) { spec.steps[index].batch = {}; });
    }
  }

  static void drop_range(Spec& spec, int first, int end) {
    std::erase_if(spec.steps, [&](Step& step) {
      if (std::erase_if(step.batch, [&](int id) { return id >= first && id < end; }) > 0 &&
          step.batch.empty()) {
        return true;
      }
      for (int& id : step.batch) id -= id >= end ? end - first : 0;
      return false;
    });
    spec.requests.erase(spec.requests.begin() + first, spec.requests.begin() + end);
  }

  void drop_requests() {
    const auto count = static_cast<int>(spec().requests.size());
    for (int parts = 2; parts <= kFewRequests && parts < 2 * count; parts *= 2) {
      const int size = (count + parts - 1) / parts;
      for (int first = 0; first < count; first += size) {
        offer([&](Spec& spec) { drop_range(spec, first, std::min(first + size, count)); });
      }
    }
  }

  /// Drops copies and tokens from either end. The rows that stay keep their scores.
  void shrink_rows(size_t id) {
    const Request& old = spec().requests[id];
    for (int fewer = old.copies - 1; fewer > 0; fewer /= 2) {
      offer_for(id, [&](Request& request) { request.copies -= fewer; });
      offer_for(id, [&](Request& request) {
        request.copies -= fewer;
        request.seed += fewer;
      });
    }
    for (int fewer = old.tokens - 1; fewer > 0; fewer /= 2) {
      offer_for(id, [&](Request& request) {
        request.tokens -= fewer;
        if (request.row >= 0) request.row += fewer;
      });
      offer_for(id, [&](Request& request) {
        request.tokens -= fewer;
        request.length = std::max(request.length, fewer) - fewer;
      });
    }
    offer_for(id, [](Request& request) {
      request.length = static_cast<int>(length_of_copy(request, request.seed));
      request.ragged = 0;
    });
  }

  void shrink_settings() {
    offer([](Spec& spec) { spec.layout = {}; });
    for (View Layout::* view :
         {&Layout::logits, &Layout::lengths, &Layout::hints, &Layout::out, &Layout::maxima}) {
      offer([&](Spec& spec) { spec.layout.*view = {}; });
      offer([&](Spec& spec) { (spec.layout.*view).offset = 0; });
      offer([&](Spec& spec) { (spec.layout.*view).row_gap = 0; });
      offer([&](Spec& spec) { (spec.layout.*view).column_stride = 1; });
      offer([&](Spec& spec) { (spec.layout.*view).reversed = false; });
      offer([&](Spec& spec) { (spec.layout.*view).transposed = false; });
    }
    offer([](Spec& spec) { spec.options.engine = TopkEngine::kAuto; });
    offer([](Spec& spec) { spec.options.per_row_lengths = false; });
    offer([](Spec& spec) { spec.options.longest_row = 0; });
    offer([](Spec& spec) { spec.options.launches = 0; });
    offer([](Spec& spec) { spec.header.machine.profile = {}; });
    offer([](Spec& spec) { spec.header.machine.seed = 0; });
  }

  void shrink_extras() {
    for (const Maxima simpler : {Maxima::kNone, Maxima::kExact}) {
      if (simpler < spec().options.maxima)
        offer([&](Spec& spec) { spec.options.maxima = simpler; });
    }
    offer([](Spec& spec) { spec.extras = {}; });
    for (bool Extras::* flag :
         {&Extras::missing_pages, &Extras::offsets, &Extras::indices, &Extras::values})
      offer([&](Spec& spec) { spec.extras.*flag = false; });
    for (int Extras::* number : {&Extras::page_stride, &Extras::page_size, &Extras::slots})
      shrink_number([=](Spec& spec) -> int& { return spec.extras.*number; }, 0);
  }

  void shrink_geometry() {
    const int next_n = spec().geometry.next_n;
    for (int draft = 0; draft < next_n && next_n > 1; ++draft) {
      offer([&](Spec& spec) {
        spec.geometry.next_n = 1;
        for (Request& request : spec.requests) {
          request.length = std::max(request.length, next_n - 1 - draft) - (next_n - 1 - draft);
          if (request.row >= 0) request.row += draft;
        }
      });
    }
    if (next_n > 2) offer([](Spec& spec) { spec.geometry.next_n = 2; });
    offer([](Spec& spec) {
      for (Request& request : spec.requests) request.length /= spec.geometry.compress_ratio;
      spec.geometry.compress_ratio = 1;
    });
    if (!spec().recording) offer([](Spec& spec) { spec.geometry.dtype = DType::kF32; });
    offer([](Spec& spec) {
      int64_t used = 0;
      for (const Request& request : spec.requests) {
        used = std::max<int64_t>(
            used, int64_t{request.start} + request.length / spec.geometry.compress_ratio);
      }
      spec.geometry.width = static_cast<int>(std::min<int64_t>(spec.geometry.width, used));
    });
    // Many faults need a length just above K, so neither can fall alone.
    for (int share = 2; share <= 16 && spec().geometry.k >= share; share *= 2) {
      offer([&](Spec& spec) {
        const int fewer = spec.geometry.k / share;
        spec.geometry.k -= fewer;
        for (Request& request : spec.requests) {
          request.length -= std::clamp(request.length, 0, fewer * spec.geometry.compress_ratio);
        }
      });
    }
    shrink_number([](Spec& spec) -> int& { return spec.geometry.width; }, 0);
  }

  void shrink_length(size_t id) {
    shrink_number([id](Spec& spec) -> int& { return spec.requests[id].start; }, 0);
    shrink_number([id](Spec& spec) -> int& { return spec.requests[id].length; }, 0);
  }

  void shrink_pattern(const std::function<Values&(Spec&)>& field) {
    Spec probe = spec();
    const Values old = field(probe);
    for (const Pattern simpler : {Pattern::kConstant, Pattern::kRamp, Pattern::kNormal}) {
      if (simpler <= old.pattern) offer([&](Spec& spec) { field(spec) = {simpler}; });
    }
    offer([&](Spec& spec) { field(spec).offset = 0; });
    offer([&](Spec& spec) { field(spec).scale = 1; });
  }

  void shrink_values(size_t id) {
    const Request& old = spec().requests[id];
    offer_for(id, [](Request& request) { request.hints = {}; });
    if (old.hints.pattern > HintPattern::kConstant) {
      offer_for(id, [](Request& request) { request.hints = {HintPattern::kConstant}; });
    }
    offer_for(id, [](Request& request) { request.row = -1; });
    offer_for(id, [](Request& request) { request.seed = 0; });
    for (ptrdiff_t mark = 0; mark < std::ssize(old.marks); ++mark) {
      offer_for(id, [&](Request& request) { request.marks.erase(request.marks.begin() + mark); });
      offer_for(id, [&](Request& request) {
        request.scores = request.marks[mark].values;
        request.marks.erase(request.marks.begin() + mark);
      });
      shrink_number([=](Spec& spec) -> int& { return spec.requests[id].marks[mark].count; }, 1);
      shrink_pattern([=](Spec& spec) -> Values& { return spec.requests[id].marks[mark].values; });
    }
    shrink_pattern([id](Spec& spec) -> Values& { return spec.requests[id].scores; });
  }
};

}  // namespace

std::vector<Spec> simpler_specs(const Spec& spec) { return Shrinker(spec).run(); }

std::optional<Spec> scale_down(const Spec& spec, const Contract& contract) {
  const Budget& budget = contract.budget;
  Spec scaled = spec;
  bool changed = false;
  for (bool progress = true; progress && scaled.work(budget) > budget.work; changed |= progress) {
    progress = false;
    for (Request& request : scaled.requests) {
      int& count = request.copies > 1 ? request.copies : request.tokens;
      progress |= count > 1;
      count = (count + 1) / 2;
    }
  }
  const auto launches =
      static_cast<int>(std::clamp<int64_t>(16 * budget.work / scaled.work(budget), 2, 10'000));
  if (contract.device == DeviceKind::kCpu && scaled.options.launches > launches) {
    scaled.options.launches = launches;
    changed = true;
  }
  return changed ? std::optional(scaled) : std::nullopt;
}

}  // namespace samebits::harness::topk
