#include "properties/memory/elements.h"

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

Words read_lines(Space& space, const Tensor& tensor, std::span<const int> lines) {
  const Locator locator(tensor);
  const size_t count = lines.size() * locator.line_size();
  if (count == 0) return {};
  const size_t bytes = count * sizeof(uint32_t);
  if (bytes > Space::kMostSharedBytes) {
    const Allocation packed = space.allocate(bytes);
    transfer(space, locator, lines, packed, false);
    Words words(count);
    space.copy(words.data(), packed.get(), bytes);
    return words;
  }
  const Allocation packed = space.allocate_shared(bytes);
  transfer(space, locator, lines, packed, false);
  space.synchronize();
  const auto* first = reinterpret_cast<const uint32_t*>(packed.get());
  return {first, first + count};
}

void write_lines(Space& space, const Tensor& tensor, std::span<const int> lines,
                 std::span<const uint32_t> words) {
  if (!words.empty()) transfer(space, Locator(tensor), lines, space.share(words), true);
}

}  // namespace samebits::harness
