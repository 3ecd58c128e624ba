#include "properties/run/board.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "properties/errors.h"
#include "properties/format/names.h"

namespace samebits::harness {

void Post::update(const Failure* place, bool is_in_call) {
  if (place != nullptr) {
    met_in_ = place->met_in;
    step_ = place->step;
    kernel_ = {};
    place->kernel.copy(kernel_.data(), kernel_.size());
  }
  since_ = place != nullptr ? Clock::now().time_since_epoch().count() : 0;
  is_in_call_ = is_in_call ? 1 : 0;
}

std::optional<Seconds> Post::time_in_target() const {
  const Clock::rep since = since_;
  if (since == 0) return std::nullopt;
  return Clock::now() - Clock::time_point(Clock::duration(since));
}

Failure Post::place() const {
  // A target that crashed may have written anywhere.
  return {.step = step_,
          .kernel = {kernel_.data(), strnlen(kernel_.data(), kernel_.size())},
          .met_in = contains(all_of<Property>(), met_in_) ? met_in_ : Property::kLive};
}

Board::Board(int file) : file_(file) {
  void* memory = ftruncate(file, sizeof(Posts)) != 0
                     ? MAP_FAILED
                     : mmap(nullptr, sizeof(Posts), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) throw EnvironmentError("cannot share memory with a worker");
  posts_ = static_cast<Posts*>(memory);
}

Board::~Board() {
  munmap(posts_, sizeof(Posts));
  close(file_);
}

}  // namespace samebits::harness
