#include "properties/run/worker.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <csignal>
#include <cstring>
#include <utility>

#include "properties/errors.h"

namespace samebits::harness {
namespace {

using Kind = Message::Kind;
using Seconds = std::chrono::duration<double>;

/// Loading a target may create a CUDA context and compile kernels.
constexpr double kLeastStartSeconds = 120;

std::string cause_of_death(int status) {
  if (WIFSIGNALED(status)) return fmt::format("died of SIG{}", sigabbrev_np(WTERMSIG(status)));
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace

Worker::Worker(std::filesystem::path library, double timeout)
    : library_(std::move(library)), timeout_(timeout) {
  start();
}

std::optional<Message> Worker::receive(Channel::Patience patience) {
  const auto line = process_->channel().receive(patience);
  if (!line) return std::nullopt;
  auto message = from_json<Message>(*line, "a worker's message");
  if (message.kind == Kind::kBadInput) throw InputError("{}", message.text);
  if (message.kind == Kind::kBadEnvironment) throw EnvironmentError("{}", message.text);
  return message;
}

void Worker::start() {
  process_ = std::make_unique<Process>(library_);
  const auto greeting = receive(Seconds(std::max(timeout_, kLeastStartSeconds)));
  if (!greeting) {
    const bool hung = process_->channel().timed_out();
    const int status = process_->end();
    throw EnvironmentError("the worker {} while loading {}\n{}",
                           hung ? "hung" : cause_of_death(status), library_.string(),
                           process_->output());
  }
  contract_ = from_json<Contract>(greeting->text, "the contract");
}

Failure Worker::post_mortem(Failure place, double patience) {
  const auto process = std::move(process_);
  const bool hung = process->channel().timed_out();
  const int status = process->end();
  if (!hung && WIFSIGNALED(status) &&
      (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM)) {
    throw EnvironmentError("a worker was killed from outside; the machine may be out of memory");
  }
  place.property = Property::kLive;
  place.kind = hung ? kHang : "the worker " + cause_of_death(status);
  place.detail = boost::trim_copy((hung ? fmt::format("no answer in {:.3g} s\n", patience) : "") +
                                  process->output());
  return place;
}

Verdict Worker::check(const Case& subject, const std::vector<Property>& properties) {
  if (!process_) start();
  process_->forget_output();
  process_->channel().send(to_json(Order{subject.json(), properties}));

  // The deadline runs only while the target has control, so a slow oracle is never a hang. It
  // stretches for a case that is larger than the target's budget.
  const auto size = static_cast<double>(subject.work(contract_.budget)) /
                    static_cast<double>(contract_.budget.work);
  const double patience = timeout_ * std::max(size, 1.0);
  Failure place = {.met_in = properties.front()};
  bool in_target = false;
  while (auto message = receive(in_target ? Channel::Patience(patience) : std::nullopt)) {
    in_target = message->kind == Kind::kInTarget;
    if (in_target) place = message->place;
    if (message->kind != Kind::kVerdict) continue;
    // After these, the process's memory or its CUDA context cannot be trusted.
    const Failure* failure = message->verdict.failure();
    if (failure != nullptr &&
        (failure->property == Property::kLive || failure->property == Property::kFrame)) {
      retire_process();
    }
    return message->verdict;
  }
  Verdict verdict;
  verdict.failures.push_back(post_mortem(place, patience));
  return verdict;
}

}  // namespace samebits::harness
