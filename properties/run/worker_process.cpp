#include "properties/run/worker_process.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <csignal>
#include <cstring>
#include <utility>

#include "properties/errors.h"
#include "properties/format/files.h"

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

std::vector<std::string> command_for(const WorkerOptions& options) {
  if (is_python(options.library)) {
    // It needs the user's own interpreter, which then loads the harness as a library.
    return {python_program(), "-uBc",
            "import sys; sys.path.insert(0, sys.argv[1]); import samebits_worker.main",
            resource(""), options.library};
  }
  return {this_program(), "worker", options.library, options.probed};
}

/// In memory, with a name that workers can open.
class SharedFile {
 public:
  SharedFile() = default;
  ~SharedFile() { close(file_); }
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;

  [[nodiscard]] std::string path() const { return fmt::format("/proc/{}/fd/{}", getpid(), file_); }

 private:
  int file_ = memfd_create("results", MFD_CLOEXEC);
};

std::vector<std::string> variables_for(const WorkerOptions& options) {
  if (!options.gpu) return {};
  return {"CUDA_VISIBLE_DEVICES=" + *options.gpu};
}

}  // namespace

WorkerProcess::WorkerProcess(WorkerOptions options)
    : options_(std::move(options)),
      process_(command_for(options_), options_.lanes, variables_for(options_)),
      histories_(options_.lanes) {
  await_greeting();
  contract_ = focused(contract_, options_.model);
  if (options_.against.empty()) return;
  against_ =
      std::make_unique<WorkerProcess>(WorkerOptions{.library = options_.against,
                                                    .timeout = options_.timeout,
                                                    .lanes = options_.lanes,
                                                    .gpu = options_.gpu,
                                                    .most_bytes = options_.most_bytes,
                                                    .stop = options_.stop,
                                                    .compile_timeout = options_.compile_timeout});
  contract_.shares_process = contract_.shares_process && against_->contract().shares_process;
  for (OperatorContract& op : contract_.operators) {
    if (against_->contract().find(op.name) != nullptr) op.properties.push_back(Property::kAgainst);
  }
}

void WorkerProcess::await_greeting() {
  const auto deadline =
      Clock::now() + Seconds(std::max(options_.timeout,
                                      is_python(options_.library) ? options_.compile_timeout : 0) +
                             kLeastStartSeconds);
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
  std::ranges::replace(header.properties, Property::kAgainst, Property::kLive);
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
  if (against_) against_->kill();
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
  remember(subject, properties, lane);
  const Order order = {subject.json(), properties, {}, options_.transcript, options_.is_timed};
  const bool is_compared = against_ && contains(properties, Property::kAgainst);
  return is_compared ? check_against(subject, order, lane) : obey(subject, order, lane);
}

Verdict WorkerProcess::check_against(const Case& subject, Order order, int lane) {
  const SharedFile results;
  Header header = subject.header();
  header.earlier.clear();
  if (!contains(against_->contract().profiles, header.machine.profile)) header.machine.profile = "";
  Verdict other = against_->obey(
      subject, {subject.with_header(header)->json(), {Property::kAgainst}, {results.path(), true}},
      lane);
  for (Failure& failure : other.failures) failure.kind += kInTheOtherTarget;
  if (!other.failures.empty() || other.spoils_the_process()) return other;
  order.counterpart = {results.path()};
  if (other.checked.empty()) std::erase(order.properties, Property::kAgainst);
  Verdict own = order.properties.empty() ? Verdict{} : obey(subject, order, lane);
  if (own.skipped.empty() && other.checked.empty()) own.skipped = "--against: " + other.skipped;
  return own;
}

Verdict WorkerProcess::obey(const Case& subject, const Order& order, int lane) {
  Channel& channel = process_.channel(lane);
  Post& post = process_.board().post(lane);
  const Failure start = {.met_in = order.properties.front()};
  post.update(&start);
  post.update(nullptr);
  process_.forget_output();
  channel.send(to_json(order));

  // The deadline runs only while the target has control, so a slow oracle is never a hang. It
  // stretches for a case that is larger than the target's budget.
  const auto size = static_cast<double>(subject.work(contract_.budget)) /
                    static_cast<double>(contract_.budget.work);
  const Seconds patience(options_.timeout * std::max(size, 1.0));
  std::optional<std::string> line;
  while (!(line = channel.receive(std::min(kGlance, patience)))) {
    throw_if_stopped();
    if (!channel.timed_out()) return post_mortem(lane, "", "");
    const Seconds limit =
        contract_.compiles && post.is_in_call() ? Seconds(options_.compile_timeout) : patience;
    if (post.time_in_target() > limit) {
      return post_mortem(lane, kHang, fmt::format("no answer in {:.3g} s", limit.count()));
    }
    if (resident_bytes() > options_.most_bytes) return end_over_memory(lane);
  }
  return message_in(*line).verdict;
}

}  // namespace samebits::harness
