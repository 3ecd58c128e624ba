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
  std::iota(lines.begin(), lines.end(), 0);  // NOLINT(modernize-use-ranges): nvcc has C++20.
  return lines;
}

Reading::Reading(Space& space, const Tensor& tensor, std::span<const int> lines)
    : space_(&space), line_size_(Locator(tensor).line_size()) {
  const size_t bytes = lines.size() * line_size_ * sizeof(uint32_t);
  if (bytes == 0) return;
  is_shared_ = bytes <= Space::kMostSharedBytes;
  packed_ = is_shared_ ? space.allocate_shared(bytes) : space.allocate(bytes);
  transfer(space, Locator(tensor), lines, packed_, false);
}

Words Reading::take(size_t lines) {
  const size_t count = lines * line_size_;
  if (count == 0) return {};
  if (taken_ == 0) space_->synchronize();
  const uint32_t* first = reinterpret_cast<const uint32_t*>(packed_.get()) + taken_;
  taken_ += count;
  if (is_shared_) return {first, first + count};
  Words words(count);
  space_->copy_out(words.data(), first, count * sizeof(uint32_t));
  return words;
}

Words read_lines(Space& space, const Tensor& tensor, std::span<const int> lines) {
  return Reading(space, tensor, lines).take(lines.size());
}

void write_lines(Space& space, const Tensor& tensor, std::span<const int> lines,
                 std::span<const uint32_t> words) {
  if (!words.empty()) transfer(space, Locator(tensor), lines, space.share(words), true);
}

}  // namespace samebits::harness
