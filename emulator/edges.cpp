// In clang builds, the compiler gives each edge of the kernels and launchers a flag.
#include "emulator/emulator.h"

namespace samebits::emulator {

std::span<bool>& edge_flags() {
  static std::span<bool> flags;
  return flags;
}

}  // namespace samebits::emulator

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): clang calls it.
extern "C" void __sanitizer_cov_bool_flag_init(bool* first, bool* last) {
  samebits::emulator::edge_flags() = {first, last};
}
