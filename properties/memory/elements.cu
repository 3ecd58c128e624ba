#include "properties/memory/elements.h"

#include <array>
#include <numeric>

#include "properties/memory/locator.h"
#include "properties/memory/policy.h"

namespace samebits::harness {
namespace {

struct Transfer {
  Locator tensor;
  const int* lines;
  uint32_t* packed;
  bool into_tensor;

  SB_PORTABLE void operator()(int64_t index) const {
    const int line = lines[static_cast<uint32_t>(index) / tensor.line_size()];
    const uint32_t within = static_cast<uint32_t>(index) % tensor.line_size();
    if (into_tensor) {
      tensor.write(line, within, packed[index]);
    } else {
      packed[index] = tensor.read(line, within);
    }
  }
};

void transfer(Space& space, const Locator& tensor, std::span<const int> lines,
              const Allocation& packed, bool into_tensor) {
  const Allocation lines_there = space.share(lines);
  for_each_index(space, std::ssize(lines) * tensor.line_size(),
                 Transfer{tensor, reinterpret_cast<const int*>(lines_there.get()),
                          reinterpret_cast<uint32_t*>(packed.get()), into_tensor},
                 {lines_there, packed});
}

}  // namespace

std::vector<int> first_lines(int64_t count) {
  std::vector<int> lines(count);
  std::iota(lines.begin(), lines.end(), 0);
  return lines;
}

std::vector<Words> read_pieces(Space& space, const Tensor& tensor, std::span<const int> lines,
                               std::span<const int> counts) {
  const Locator locator(tensor);
  const size_t bytes = lines.size() * locator.line_size() * sizeof(uint32_t);
  if (bytes == 0) return std::vector<Words>(counts.size());
  const bool is_shared = bytes <= Space::kMostSharedBytes;
  const Allocation packed = is_shared ? space.allocate_shared(bytes) : space.allocate(bytes);
  transfer(space, locator, lines, packed, false);
  space.synchronize();
  Words copied(is_shared ? 0 : bytes / sizeof(uint32_t));
  if (!is_shared) space.copy(copied.data(), packed.get(), bytes);
  const uint32_t* next =
      is_shared ? reinterpret_cast<const uint32_t*>(packed.get()) : copied.data();
  std::vector<Words> pieces;
  for (const size_t count : counts)
    next += pieces.emplace_back(next, next + count * locator.line_size()).size();
  return pieces;
}

Words read_lines(Space& space, const Tensor& tensor, std::span<const int> lines) {
  return std::move(
      read_pieces(space, tensor, lines, std::array{static_cast<int>(lines.size())})[0]);
}

void write_lines(Space& space, const Tensor& tensor, std::span<const int> lines,
                 std::span<const uint32_t> words) {
  if (!words.empty()) transfer(space, Locator(tensor), lines, space.share(words), true);
}

}  // namespace samebits::harness
