#include "properties/run/worker_process.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <csignal>
#include <cstring>
#include <utility>

#include "properties/errors.h"
#include "properties/run/messages.h"

namespace samebits::harness {
namespace {

/// Loading a target may create a CUDA context and compile kernels.
constexpr double kLeastStartSeconds = 120;
/// How often a silent worker is looked at.
constexpr Seconds kGlance(0.05);
constexpr size_t kRemembered = 64;

std::string cause_of_death(int status) {
  if (WIFSIGNALED(status)) return fmt::format("died of SIG{}", sigabbrev_np(WTERMSIG(status)));
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

Message message_in(const std::string& line) {
  auto message = from_json<Message>(line, "a worker's message");
  if (message.kind == Message::Kind::kBadInput) throw InputError("{}", message.text);
  if (message.kind == Message::Kind::kBadEnvironment) throw EnvironmentError("{}", message.text);
  return message;
}

std::vector<std::string> variables_for(const WorkerOptions& options) {
  if (!options.gpu) return {};
  return {"CUDA_VISIBLE_DEVICES=" + *options.gpu};
}

}  // namespace

WorkerProcess::WorkerProcess(WorkerOptions options)
    : options_(std::move(options)),
      process_({"worker", options_.library, options_.probed}, options_.lanes,
               variables_for(options_)),
      histories_(options_.lanes) {
  const auto deadline = Clock::now() + Seconds(std::max(options_.timeout, kLeastStartSeconds));
  Channel& channel = process_.channel();
  std::optional<std::string> line;
  while (!(line = channel.receive(kGlance))) {
    throw_if_stopped();
    if (channel.timed_out() && Clock::now() < deadline) continue;
    const int status = process_.end();
    throw EnvironmentError("the worker {} while loading {}\n{}",
                           channel.timed_out() ? "hung" : cause_of_death(status),
                           options_.library.string(), process_.output());
  }
  const Message greeting = message_in(*line);
  contract_ = from_json<Contract>(greeting.text, "the contract");
  visible_gpus_ = greeting.gpus;
}

void WorkerProcess::remember(const Case& subject, const std::vector<Property>& properties,
                             int lane) {
  if (subject.names_files() || !subject.header().earlier.empty()) return;
  Header header = subject.header();
  header.properties = properties;
  std::deque<CasePtr>& history = histories_.at(lane);
  history.push_back(subject.with_header(header));
  if (history.size() > kRemembered) history.pop_front();
}

std::vector<CasePtr> WorkerProcess::history(int lane) const {
  return {histories_.at(lane).begin(), histories_.at(lane).end()};
}

void WorkerProcess::kill() {
  was_killed_ = true;
  process_.end();
}

void WorkerProcess::throw_if_stopped() {
  if (options_.stop != nullptr && *options_.stop) kill();
  if (was_killed_) throw Interrupted{};
}

/// With no `kind`, the worker has died by itself.
Verdict WorkerProcess::post_mortem(int lane, std::string kind, const std::string& detail) {
  if (was_killed_.exchange(true)) throw Interrupted{};
  const int status = process_.end();
  if (kind.empty()) {
    if (WIFSIGNALED(status) &&
        contains(std::array{SIGKILL, SIGTERM, SIGINT, SIGHUP}, WTERMSIG(status))) {
      throw EnvironmentError("a worker was killed from outside; the machine may be out of memory");
    }
    kind = "the worker " + cause_of_death(status);
  }
  Failure failure = process_.board().post(lane).place();
  failure.kind = std::move(kind);
  failure.detail = boost::trim_copy(detail + "\n" + process_.output());
  return {.failures = {failure}};
}

/// The target is to blame only if it had control.
Verdict WorkerProcess::end_over_memory(int lane) {
  const bool is_in_target = process_.board().post(lane).time_in_target().has_value();
  Verdict verdict =
      post_mortem(lane, kOverMemory, fmt::format("over {} MB", options_.most_bytes >> 20));
  return is_in_target ? verdict : Verdict{.skipped = kHarnessOverMemory};
}

Verdict WorkerProcess::check(const Case& subject, const std::vector<Property>& properties,
                             int lane) {
  Channel& channel = process_.channel(lane);
  Post& post = process_.board().post(lane);
  const Failure start = {.met_in = properties.front()};
  post.update(&start);
  post.update(nullptr);
  process_.forget_output();
  remember(subject, properties, lane);
  channel.send(to_json(Order{subject.json(), properties}));

  // The deadline runs only while the target has control, so a slow oracle is never a hang. It
  // stretches for a case that is larger than the target's budget.
  const auto size = static_cast<double>(subject.work(contract_.budget)) /
                    static_cast<double>(contract_.budget.work);
  const Seconds patience(options_.timeout * std::max(size, 1.0));
  std::optional<std::string> line;
  while (!(line = channel.receive(std::min(kGlance, patience)))) {
    throw_if_stopped();
    if (!channel.timed_out()) return post_mortem(lane, "", "");
    if (post.time_in_target() > patience) {
      return post_mortem(lane, kHang, fmt::format("no answer in {:.3g} s", patience.count()));
    }
    if (resident_bytes() > options_.most_bytes) return end_over_memory(lane);
  }
  return message_in(*line).verdict;
}

}  // namespace samebits::harness
