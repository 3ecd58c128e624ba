#include "properties/run/serve.h"

#include <malloc.h>

#include <future>
#include <new>
#include <numeric>

#include "properties/case/case.h"
#include "properties/case/transcript.h"
#include "properties/case/trial.h"
#include "properties/errors.h"
#include "properties/memory/buffer.h"
#include "properties/run/messages.h"
#include "properties/run/process.h"

namespace samebits::harness {
namespace {

namespace fs = std::filesystem;
using Kind = Message::Kind;

constexpr int kCasesToTrim = 32;

Verdict check(const Target& target, const Case& subject, const std::vector<Property>& properties,
              Post& post, const Counterpart& counterpart = {}, Transcript* transcript = nullptr) {
  if (transcript != nullptr) transcript->add_machine(subject.header().machine);
  target.set_machine(subject.header().machine.profile, subject.header().machine.seed);
  Seconds in_target{};
  const auto watch = [&](const Failure* place, bool is_in_call) {
    in_target += post.time_in_target().value_or(Seconds{});
    post.update(place, is_in_call);
  };
  Trial trial(target, properties, watch, counterpart, transcript);
  std::string skipped;
  try {
    subject.check(trial);
  } catch (const Unsupported& reason) {
    skipped = reason.what();
  } catch (const std::bad_alloc&) {
    skipped = "too little host memory";
  }
  Verdict verdict = std::move(trial).verdict();
  if (!skipped.empty()) verdict.skipped = skipped;
  verdict.probes = target.take_probes();
  verdict.target_seconds = in_target.count();
  return verdict;
}

/// The case's own calls, and for one case in four those of a property that takes other paths.
std::vector<Property> for_coverage(const Header& header, const Verdict& verdict) {
  constexpr std::array kOthers = {Property::kReject, Property::kHint, Property::kAlone};
  const size_t turn = header.machine.seed % (4 * kOthers.size());
  if (turn >= kOthers.size() || !contains(verdict.checked, kOthers.at(turn)))
    return {Property::kLive};
  return {Property::kLive, kOthers.at(turn)};
}

/// Uses nothing of the target, so that a sick GPU is never taken for a faulty kernel.
void expect_sound_gpu(Space& space) {
  std::vector<int32_t> pattern(1 << 18);
  std::ranges::iota(pattern, INT32_MIN / 3);
  Buffer buffer(space, kInt32, 1, std::ssize(pattern));
  buffer.write(pattern);
  if (buffer.read() != pattern)
    throw EnvironmentError("the GPU does not give back what it is given");
}

class Lane {
 public:
  Lane(Target target, const fs::path& probed, int lane, int lanes) : target_(std::move(target)) {
    if (!probed.empty()) probed_.emplace(probed, lane, lanes, &target_);
    if (lane == 0 && target_.space().is_cuda()) expect_sound_gpu(target_.space());
  }

  [[nodiscard]] Message greeting() const {
    Contract contract = target_.contract();
    if (probed_) contract.operators = probed_->contract().operators;  // They list the probes.
    return {.text = to_json(contract), .gpus = target_.space().is_cuda() ? visible_gpus() : 0};
  }

  Verdict obey(const Order& order, Post& post, Timer timer) const {
    const CasePtr subject = parse_case(order.case_json, "the case", {});
    if (order.is_timed) return timer(target_, *subject);
    const auto transcript = order.transcript.empty()
                                ? nullptr
                                : std::make_unique<Transcript>(target_.space(), order.transcript);
    for (const CasePtr& earlier : earlier_cases(subject->header(), "the case")) {
      check(target_, *earlier, properties_for(earlier->header(), target_.contract(), {}), post, {},
            transcript.get());
    }
    Verdict verdict =
        check(target_, *subject, order.properties, post, order.counterpart, transcript.get());
    if (transcript && verdict.failure() != nullptr)
      transcript->conclude(verdict.failure()->evidence);
    if (probed_ && verdict.failures.empty()) {
      const Verdict rerun =
          check(*probed_, *subject, for_coverage(subject->header(), verdict), post);
      verdict.probes = rerun.probes;
      verdict.failures = rerun.failures;
      verdict.target_seconds += rerun.target_seconds;
    }
    post.update(nullptr);
    return verdict;
  }

 private:
  Target target_;
  std::optional<Target> probed_;
};

void serve_lane(const Loader& load, const fs::path& probed, Timer timer, Parent& parent,
                int index) {
  Channel& channel = parent.channels[index];
  try {
    const auto lanes = static_cast<int>(parent.channels.size());
    const Lane lane(load(index, lanes), probed, index, lanes);
    if (index == 0) channel.send(to_json(lane.greeting()));
    int64_t cases = 0;
    while (const auto line = channel.receive()) {
      // Otherwise each lane keeps the pages of the largest case that it has met.
      if (index == 0 && ++cases % kCasesToTrim == 0) malloc_trim(0);
      const Verdict verdict =
          lane.obey(from_json<Order>(*line, "the order"), parent.board.post(index), timer);
      channel.send(to_json(Message{.kind = Kind::kVerdict, .verdict = verdict}));
    }
  } catch (const InputError& error) {
    channel.send(to_json(Message{.kind = Kind::kBadInput, .text = error.what()}));
  } catch (const std::runtime_error& error) {
    channel.send(to_json(Message{.kind = Kind::kBadEnvironment, .text = error.what()}));
  }
}

}  // namespace

void serve(const Loader& load, const fs::path& probed, Timer timer) {
  Parent parent;
  // Every play of a case takes and frees megabytes. Fresh pages each time would cost more than the
  // play.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  // With 64 MB, the size of a thread's heaps, no emptied heap would ever be given back.
  mallopt(M_TOP_PAD, 8 << 20);
  std::vector<std::future<void>> others;
  for (int lane = 1; lane < std::ssize(parent.channels); ++lane) {
    others.push_back(std::async(std::launch::async,
                                [&, lane] { serve_lane(load, probed, timer, parent, lane); }));
  }
  serve_lane(load, probed, timer, parent, 0);
}

}  // namespace samebits::harness
