#include "properties/case/counterpart.h"

#include <fstream>

#include "properties/errors.h"

namespace samebits::harness {

std::optional<std::vector<Words>> Counterpart::exchange(std::vector<Words> own) const {
  std::fstream stream(file, std::ios::binary | (is_first ? std::ios::out : std::ios::in));
  // Both run one case, so the sizes agree.
  for (Words& words : own) {
    auto* bytes = reinterpret_cast<char*>(words.data());
    const auto size = static_cast<std::streamsize>(words.size() * sizeof(uint32_t));
    if (is_first) {
      stream.write(bytes, size).flush();
    } else {
      stream.read(bytes, size);
    }
  }
  if (!stream) throw EnvironmentError("cannot pass results from one worker to the other");
  return is_first ? std::nullopt : std::optional(std::move(own));
}

}  // namespace samebits::harness
