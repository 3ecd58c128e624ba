#include "properties/run/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

#include "properties/errors.h"

namespace samebits::harness {
namespace {

EnvironmentError cannot_start(int error) {
  return EnvironmentError("cannot start a worker: {}", std::generic_category().message(error));
}

}  // namespace

// Every descriptor is opened close-on-exec. Several threads start workers, and one that inherited
// another's socket would hide that one's death.
Process::Process(const std::filesystem::path& library) : log_(memfd_create("worker", MFD_CLOEXEC)) {
  std::array<int, 2> ends{};
  if (log_ < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw cannot_start(errno);
  }
  fcntl(log_, F_SETFL, O_APPEND);
  channel_ = std::make_unique<Channel>(ends[0]);
  const Channel childs_end(ends[1]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, log_, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log_, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], kWorkerSocket);
  std::string program = std::filesystem::read_symlink("/proc/self/exe");
  std::string command = "worker";
  std::string argument = library;
  const std::array<char*, 4> arguments = {program.data(), command.data(), argument.data(), nullptr};
  const int error =
      posix_spawn(&pid_, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw cannot_start(error);
}

Process::~Process() {
  if (pid_ != 0) {
    // The child keeps the socket until its last moment, so the end of input is its exit.
    channel_->stop_sending();
    channel_->receive(std::chrono::seconds(10));
    end();
  }
  close(log_);
}

int Process::end() {
  int status = 0;
  const pid_t pid = std::exchange(pid_, 0);
  kill(pid, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  return status;
}

void Process::forget_output() const {
  if (ftruncate(log_, 0) != 0) throw EnvironmentError("cannot clear a worker's output");
}

std::string Process::output() const {
  std::string text(4000, '\0');
  text.resize(std::max<ssize_t>(pread(log_, text.data(), text.size(), 0), 0));
  std::ranges::replace_if(text, [](char c) { return c != '\n' && (c < ' ' || c > '~'); }, ' ');
  return text;
}

}  // namespace samebits::harness
