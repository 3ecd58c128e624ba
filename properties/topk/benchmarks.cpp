#include "properties/topk/benchmarks.h"

#include <fmt/core.h>

#include <functional>

#include "kernels/topk/sampling.h"
#include "properties/topk/checks.h"
#include "properties/topk/extras.h"

namespace samebits::harness::topk {
namespace {

class TopkWorkload final : public Workload {
 public:
  TopkWorkload(Spec spec, Trial& trial)
      : spec_(std::move(spec)),
        subject_(spec_, trial),
        call_(subject_.prepare(subject_.enter(0), subject_.setup())),
        extras_(spec_) {
    if (subject_.takes().extras) extras_.join(subject_.enter(0), call_);
  }

  void enqueue() override { report_ = subject_.trial().enqueue(call_.arguments()); }

  [[nodiscard]] Traffic traffic() const override {
    size_t scores = 0;
    const std::vector<Batch> batches = batches_of(spec_);
    for (const Row& row : batches[0].rows) {
      const int length = length_of(spec_, row);
      if (length > spec_.geometry.k) scores += length;
    }
    return {scores * size_of(spec_.geometry.dtype)};
  }

  void verify() override {
    const Batch& batch = subject_.enter(0);
    const Result result = subject_.result_in(call_.out(), report_);
    if (subject_.takes().extras && spec_.extras != Extras{}) {
      subject_.expect_equal(batch, extras_.mapped(subject_.answers().expected(batch)), result,
                            "the mapped indices differ from the oracle's", "");
    } else {
      expect_a_top_k(subject_, batch, result);
    }
  }

 private:
  Spec spec_;
  Subject subject_;
  Call call_;
  ExtrasModel extras_;
  Report report_;
};

Spec full_rows(const std::string& op, int k, int rows, int length) {
  Spec spec;
  spec.header = {op, fmt::format("k={} {}x{}", k, rows, length), {}, {}};
  spec.geometry = {.k = k, .width = length};
  spec.requests = {{.length = length, .copies = rows}};
  return spec;
}

Spec varied(Spec spec, const std::string& how, const std::function<void(Spec&, Request&)>& change) {
  spec.header.note += " " + how;
  change(spec, spec.requests[0]);
  return spec;
}

using Change = std::function<void(Spec&, Request&)>;

/// The engines that `auto` does not pick, and scores and hints that are meant to slow them.
void add_engines(const Spec& usual, std::vector<Spec>& specs) {
  const auto add = [&](const std::string& how, const Change& change) {
    specs.push_back(varied(usual, how, change));
  };
  const auto hinted = [](HintPattern pattern, TopkEngine engine = TopkEngine::kHinted) {
    return [=](Spec& spec, Request& request) {
      spec.options.engine = engine;
      if (engine == TopkEngine::kBlockSkipping) spec.options.maxima = Maxima::kExact;
      request.scores = {Pattern::kRealistic, -2.96, 1.68};
      request.hints = {pattern};
    };
  };
  add("radix", [](Spec& spec, Request&) { spec.options.engine = TopkEngine::kRadix; });
  add("hinted", hinted(HintPattern::kStale));
  add("skipping", hinted(HintPattern::kStale, TopkEngine::kBlockSkipping));
  for (const HintPattern pattern :
       {HintPattern::kExact, HintPattern::kRandom, HintPattern::kTopTwo})
    add(fmt::format("{} hints", name_of(pattern)), hinted(pattern));
  add("equal", [](Spec&, Request& request) { request.scores = {Pattern::kConstant}; });
  add("narrow", [](Spec&, Request& request) { request.scores = {Pattern::kNormal, 100, 0.01}; });
  add("specials", [](Spec&, Request& request) { request.scores = {Pattern::kSpecials}; });
  add("misleading", [](Spec&, Request& request) {
    using samebits::topk::Sampling;
    const auto sampling = Sampling::of(request.length);
    request.marks = {
        {Place::kComb, sampling.size, 0, Sampling::kRun, sampling.spacing, {Pattern::kNormal, 3}}};
  });
}

/// Inputs that the plan was not tuned on.
void add_variations(const Spec& usual, std::vector<Spec>& specs) {
  const auto add = [&](const std::string& how, const Change& change) {
    specs.push_back(varied(usual, how, change));
  };
  add("bf16", [](Spec& spec, Request&) { spec.geometry.dtype = DType::kBF16; });
  add("paged", [](Spec& spec, Request&) { spec.extras.page_size = 64; });
  add("realistic",
      [](Spec&, Request& request) { request.scores = {Pattern::kRealistic, -2.96, 1.68}; });
  add("uniform", [](Spec&, Request& request) { request.scores = {Pattern::kUniform}; });
  add("zeros", [](Spec&, Request& request) { request.scores = {Pattern::kRelu, -3.2}; });
  add("rising", [](Spec&, Request& request) { request.scores = {Pattern::kRamp}; });
  add("ragged", [](Spec&, Request& request) { request.ragged = request.length; });
  add("unaligned", [](Spec& spec, Request&) { spec.layout.logits = {.offset = 1, .row_gap = 1}; });
  add("next_n=4", [](Spec& spec, Request& request) {
    spec.geometry.next_n = 4;
    request.copies /= 4;
  });
}

std::vector<Spec> decode_specs() {
  std::vector<Spec> specs;
  for (const int k : {512, 2048}) {
    for (const int length : {8192, 32768, 131072}) {
      for (const int rows : {1, 8, 64, 256}) specs.push_back(full_rows(kDecode, k, rows, length));
    }
    for (const int rows : {1, 8}) specs.push_back(full_rows(kDecode, k, rows, 1 << 20));
  }
  for (const auto& [rows, length] : {std::pair{8, 131072}, {64, 131072}}) {
    add_variations(full_rows(kDecode, 2048, rows, length), specs);
    add_engines(full_rows(kDecode, 2048, rows, length), specs);
  }
  const Spec wide = full_rows(kDecode, 512, 64, 1 << 20);
  specs.push_back(wide);
  specs.push_back(
      varied(wide, "maxima", [](Spec& spec, Request&) { spec.options.maxima = Maxima::kExact; }));
  specs.push_back(varied(full_rows(kDecode, 2048, 600, 131072), "ragged",
                         [](Spec&, Request& request) { request.ragged = request.length; }));
  for (const auto& [rows, length] : {std::pair{3, 3000}, {24, 70001}, {150, 20000}, {1, 1 << 22}}) {
    specs.push_back(full_rows(kDecode, 1024, rows, length));
  }
  for (const int rows : {8, 64}) {
    specs.push_back(varied(full_rows(kDecode, 2048, rows, 8192), "in width 1048576",
                           [](Spec& spec, Request&) { spec.geometry.width = 1 << 20; }));
  }
  return specs;
}

std::vector<Spec> prefill_specs() {
  const Spec large = full_rows(kPrefill, 2048, 4096, 32768);
  return {full_rows(kPrefill, 512, 4096, 32768), large,
          varied(large, "causal",
                 [](Spec&, Request& request) { std::swap(request.tokens, request.copies); }),
          varied(large, "bf16", [](Spec& spec, Request&) { spec.geometry.dtype = DType::kBF16; })};
}

}  // namespace

std::vector<Spec> benchmark_specs(const std::string& op) {
  return op == kDecode ? decode_specs() : prefill_specs();
}

std::unique_ptr<Workload> make_workload(const Spec& spec, Trial& trial, int variant) {
  Spec reseeded = spec;
  for (Request& request : reseeded.requests) request.seed += variant * kMaxStepRows;
  return std::make_unique<TopkWorkload>(std::move(reseeded), trial);
}

}  // namespace samebits::harness::topk
