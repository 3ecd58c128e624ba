#include "properties/run/serve.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <new>

#include "properties/case/case.h"
#include "properties/case/trial.h"
#include "properties/errors.h"
#include "properties/run/channel.h"

namespace samebits::harness {
namespace {

using Kind = Message::Kind;

Verdict check(const Target& target, const Order& order, const Channel& channel) {
  const CasePtr subject = parse_case(order.case_json, "the case", {});
  target.set_machine(subject->header().machine.profile, subject->header().machine.seed);
  Trial trial(target, order.properties, [&](const Failure* place) {
    channel.send(to_json(place != nullptr ? Message{.kind = Kind::kInTarget, .place = *place}
                                          : Message{.kind = Kind::kOutOfTarget}));
  });
  std::string skipped;
  try {
    subject->check(trial);
  } catch (const Unsupported& reason) {
    skipped = reason.what();
  } catch (const std::bad_alloc&) {
    skipped = "too little host memory";
  }
  Verdict verdict = std::move(trial).verdict();
  if (!skipped.empty()) verdict.skipped = skipped;
  verdict.probes = target.take_probes();
  return verdict;
}

}  // namespace

void serve(const std::filesystem::path& library) {
  // A worker that hangs must not outlive its supervisor and keep the GPU.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The case is the record of a crash, and minimising one would leave hundreds of cores.
  const rlimit no_cores = {0, 0};
  setrlimit(RLIMIT_CORE, &no_cores);
  // The socket must close when this process ends: not earlier, and not after a program that the
  // target started.
  fcntl(kWorkerSocket, F_SETFD, FD_CLOEXEC);
  Channel channel(fcntl(kWorkerSocket, F_DUPFD_CLOEXEC, 0));

  try {
    const Target target(library);
    channel.send(to_json(Message{.kind = Kind::kContract, .text = to_json(target.contract())}));
    while (const auto line = channel.receive()) {
      const Verdict verdict = check(target, from_json<Order>(*line, "the order"), channel);
      channel.send(to_json(Message{.kind = Kind::kVerdict, .verdict = verdict}));
    }
  } catch (const InputError& error) {
    channel.send(to_json(Message{.kind = Kind::kBadInput, .text = error.what()}));
  } catch (const std::runtime_error& error) {
    channel.send(to_json(Message{.kind = Kind::kBadEnvironment, .text = error.what()}));
  }
}

}  // namespace samebits::harness
