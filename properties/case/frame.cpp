#include "properties/case/frame.h"

#include <fmt/core.h>

namespace samebits::harness {

Snapshots snapshots_of(Space& space, const std::map<std::string, Buffer>& buffers) {
  Snapshots snapshots;
  space.together([&] {
    for (const auto& [name, buffer] : buffers) snapshots[&buffer] = buffer.snapshot();
  });
  return snapshots;
}

void expect_unchanged(const Trial& trial, const std::map<std::string, Buffer>& buffers,
                      const Snapshots& before) {
  if (!Buffer::any_changed(before)) return;
  for (const auto& [name, buffer] : buffers) {
    const auto change = buffer.first_change_since(before.at(&buffer));
    if (!change) continue;
    trial.fail(
        {.kind = fmt::format("a byte that the call does not own changed in or near {}", name),
         .element = fmt::format("byte {} from the first element of {}", change->offset, name),
         .expected = fmt::format("{:#04x}", change->before),
         .actual = fmt::format("{:#04x}", change->after),
         .evidence = {
             Evidence::Kind::kUnchanged,
             {trial.origin_of(static_cast<std::byte*>(buffer.matrix().data) + change->offset)}}});
  }
}

}  // namespace samebits::harness
