#include "properties/run/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <system_error>

#include "properties/errors.h"

namespace samebits::harness {
namespace {

/// Holds the numbers of the board's file and of the sockets.
constexpr const char* kFilesVariable = "SAMEBITS_PARENT";

EnvironmentError cannot_start(const std::string& program, int error) {
  return EnvironmentError("cannot start {}: {}", program, std::generic_category().message(error));
}

void add_own_variables(std::vector<std::string>& variables) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view own = *entry;
    const auto replaces = [&](const std::string& given) {
      return given.starts_with(own.substr(0, own.find('=') + 1));
    };
    if (std::ranges::none_of(variables, replaces)) variables.emplace_back(own);
  }
}

std::vector<int> inherited_files() {
  const char* numbers = std::getenv(kFilesVariable);
  if (numbers == nullptr) throw InputError("only samebits itself runs this command");
  std::istringstream text(numbers);
  return {std::istream_iterator<int>(text), {}};
}

}  // namespace

std::string this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::string python_program() {
  const char* chosen = std::getenv("SAMEBITS_PYTHON");
  return chosen != nullptr ? chosen : "python3";
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

// Every descriptor is opened close-on-exec. Several threads start workers, and one that inherited
// another's socket would hide that one's death.
Process::Process(std::vector<std::string> arguments, int lanes, std::vector<std::string> variables)
    : log_(memfd_create("output", MFD_CLOEXEC)), board_(memfd_create("board", MFD_CLOEXEC)) {
  std::vector<int> files = {board_.file()};
  std::deque<Channel> childs_ends;
  for (int lane = 0; lane < lanes; ++lane) {
    std::array<int, 2> ends{};
    if (log_ < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw cannot_start(arguments[0], errno);
    }
    channels_.emplace_back(ends[0]);
    childs_ends.emplace_back(ends[1]);
    files.push_back(ends[1]);
  }
  fcntl(log_, F_SETFL, O_APPEND);

  variables.push_back(fmt::format("{}={}", kFilesVariable, fmt::join(files, " ")));
  add_own_variables(variables);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, log_, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log_, STDERR_FILENO);
  for (const int file : files) posix_spawn_file_actions_adddup2(&actions, file, file);
  const int error = posix_spawnp(&pid_, arguments[0].c_str(), &actions, nullptr,
                                 pointers_to(arguments).data(), pointers_to(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw cannot_start(arguments[0], error);
}

Process::~Process() {
  if (!status_) {
    // The child keeps the sockets until its last moment, so the end of input is its exit.
    for (const Channel& channel : channels_) channel.stop_sending();
    channel().receive(std::chrono::seconds(10));
    end();
  }
  close(log_);
}

int Process::end() {
  const std::scoped_lock lock(ending_);
  if (!status_) {
    kill(pid_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid_, &status_.emplace(0), 0));
  }
  return *status_;
}

size_t resident_bytes_of(pid_t process) {
  size_t mapped = 0;
  size_t resident = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> mapped >> resident;
  return resident * getpagesize();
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

Parent::Parent() : Parent(inherited_files()) {}

Parent::Parent(const std::vector<int>& files) : board(files.at(0)) {
  // A worker that hangs must not outlive its supervisor and keep the GPU.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The case is the record of a crash, and minimising one would leave hundreds of cores.
  const rlimit no_cores = {0, 0};
  setrlimit(RLIMIT_CORE, &no_cores);
  // A socket must close when this process ends: not earlier, and not after a program that the
  // target started.
  for (const int file : files) fcntl(file, F_SETFD, FD_CLOEXEC);
  for (size_t lane = 1; lane < files.size(); ++lane) {
    channels.emplace_back(fcntl(files[lane], F_DUPFD_CLOEXEC, 0));
  }
}

}  // namespace samebits::harness
