// libFuzzer expects to mutate an input and then run it. Here the mutator sends its child off to be
// run, and hands libFuzzer instead a case that has been run already. The test function then only
// replays that case's features.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <span>

#include "fuzz/guide.h"
#include "properties/errors.h"
#include "properties/format/files.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerRunDriver(int* count, char*** arguments,
                                   int (*test)(const uint8_t*, size_t));

namespace samebits::fuzz {
namespace {

namespace fs = std::filesystem;
using Bytes = std::span<const uint8_t>;

__attribute__((used, section("__libfuzzer_extra_counters"),
               aligned(64))) std::array<uint8_t, kFeatureSpace + 64>
    counters;

/// Null for libFuzzer's own first input, and for a file that a full disk cut short.
CasePtr case_in(std::string_view json) {
  try {
    return parse_case(json, "", {});
  } catch (const InputError&) {
    return nullptr;
  }
}

std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

class Pupil {
 public:
  Pupil(fs::path scratch, fs::path corpus)
      : scratch_(std::move(scratch)),
        corpus_(std::move(corpus)),
        breeder_(from_json<Contract>(next_line(), "the contract"), {}) {}

  /// Returns the size of what it has put in `out`.
  size_t turn(Bytes parent, Bytes mate, std::span<uint8_t> out, unsigned seed) {
    if (Clock::now() > next_publication_) publish();
    lesson_ = from_json<Lesson>(next_line(), "a lesson");
    if (lesson_.wants_child) {
      const CasePtr first = case_in(text_of(parent));
      const CasePtr second = mate.empty() ? nullptr : case_in(text_of(mate));
      const CasePtr child =
          first ? breeder_.child_of(*first, second.get(), rc::Random(seed)) : nullptr;
      parent_.channels[0].send(child ? child->json() : "");
    }
    if (lesson_.case_json.empty() || lesson_.case_json.size() > out.size())
      lesson_ = {"?", {}, false, lesson_.may_publish};
    return std::ranges::copy(lesson_.case_json, out.begin()).out - out.begin();
  }

  void show_features() const {
    counters[kFeatureSpace] = 1;  // libFuzzer gives up unless even its first input has one.
    for (const int feature : lesson_.features) counters.at(feature) = 1;
  }

 private:
  std::string next_line() {
    const auto line = parent_.channels[0].receive();
    if (line) return *line;
    publish();
    _exit(0);
  }

  void publish() {
    next_publication_ = Clock::now() + std::chrono::seconds(1);
    std::error_code ignored;  // A case that is not published costs only the time to find it again.
    for (const auto& entry : fs::directory_iterator(scratch_, ignored)) {
      if (lesson_.may_publish && case_in(read_file(entry.path(), SIZE_MAX))) {
        fs::rename(entry.path(), (corpus_ / entry.path().filename()).concat(".json"), ignored);
      }
      fs::remove(entry.path(), ignored);
    }
  }

  Parent parent_;
  Lesson lesson_;
  fs::path scratch_;
  fs::path corpus_;
  Breeder breeder_;
  Clock::time_point next_publication_;
};

Pupil* pupil = nullptr;

}  // namespace

void serve_as_guide(const std::string& seed, const fs::path& scratch, const fs::path& corpus) {
  // The supervisor gets these too, and ends this process by closing its socket.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, SIG_IGN);
  Pupil own(scratch, corpus);
  pupil = &own;
  std::vector<std::string> flags = {"guide", fs::absolute(scratch), "-seed=" + seed,
                                    "-max_len=" + std::to_string(kMostParentBytes),
                                    "-mutate_depth=1"};
  for (const char* unwanted :
       {"len_control", "reload", "reduce_inputs", "verbosity", "timeout", "rss_limit_mb",
        "detect_leaks", "handle_int", "handle_term", "handle_usr1", "handle_usr2", "handle_xfsz"}) {
    flags.push_back(fmt::format("-{}=0", unwanted));
  }
  std::vector<char*> pointers = pointers_to(flags);
  auto count = static_cast<int>(flags.size());
  char** arguments = pointers.data();
  LLVMFuzzerRunDriver(&count, &arguments, [](const uint8_t* /*data*/, size_t /*size*/) {
    pupil->show_features();
    return 0;
  });
  std::abort();  // It has no reason to return.
}

}  // namespace samebits::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  return samebits::fuzz::pupil->turn({data, size}, {}, {data, most}, seed);
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size,
                                            const uint8_t* second, size_t second_size, uint8_t* out,
                                            size_t most, unsigned seed) {
  return samebits::fuzz::pupil->turn({first, first_size}, {second, second_size}, {out, most}, seed);
}
