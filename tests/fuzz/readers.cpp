// A libFuzzer target for our own readers. Any bytes must give a usable value or an InputError.
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

#include "properties/case/case.h"
#include "properties/errors.h"

namespace samebits::harness {
namespace {

void use(const Case& subject) {
  const std::string json = subject.json();
  if (parse_case(json, "the copy", {})->json() != json) std::abort();
  if (subject.work({.work = 1 << 20, .row_cost = 1 << 20}) < 0) std::abort();
  static_cast<void>(subject.features());
}

CasePtr recorded_case(std::string_view tensors) {
  static const int file = memfd_create("tensors", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, tensors.data(), tensors.size(), 0) < 0) std::abort();
  return parse_case(
      fmt::format(
          R"({{"version": 1, "operator": "topk_decode", "tensors": "/proc/self/fd/{}", "geometry": {{"k": 2}}}})",
          file),
      "the case", {});
}

void read(std::string_view bytes) {
  const bool is_case = bytes.starts_with('{');
  CasePtr subject;
  try {
    subject = is_case ? parse_case(bytes, "the case", "/nonexistent") : recorded_case(bytes);
  } catch (const InputError&) {
    return;
  }
  use(*subject);
  // Saving reads every recorded row that the case uses.
  if (!is_case) subject->save(std::filesystem::current_path() / "saved.json");
}

}  // namespace
}  // namespace samebits::harness

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  samebits::harness::read({reinterpret_cast<const char*>(data), size});
  return 0;
}
