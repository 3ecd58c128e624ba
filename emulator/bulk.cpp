#include "kernels/simt/bulk.h"

#include "emulator/cluster.h"
#include "emulator/sanitizers.h"

namespace samebits {
namespace {

/// What a `Signal` holds here.
struct Counts {
  int32_t bytes;
  uint8_t each_round;
  uint8_t arrivals;
  uint8_t round;
  uint8_t mark;  ///< Tells a signal from garbage.
};

constexpr uint8_t kMark = 0xA5;
constexpr uint8_t kMarkUnseen = 0xA6;  ///< No thread has awaited the last round.

Counts counts_of(const simt::Signal& signal) {
  const auto counts = std::bit_cast<Counts>(signal.state);
  if (counts.mark != kMark && counts.mark != kMarkUnseen)
    emulator::fault("use of a signal that was never set up");
  return counts;
}

void store(simt::Signal& signal, Counts counts) {
  if (counts.arrivals == 0 && counts.bytes == 0) {
    counts.arrivals = counts.each_round;
    ++counts.round;
    counts.mark = kMarkUnseen;
  }
  signal.state = std::bit_cast<uint64_t>(counts);
}

}  // namespace

void simt::init(Signal& signal, int arrivals) {
  if (arrivals < 1 || arrivals > UINT8_MAX) emulator::fault("a signal takes 1 to 255 arrivals");
  const auto count = static_cast<uint8_t>(arrivals);
  store(signal, {0, count, count, 0, kMark});
}

void emulator::count_at(simt::Signal& signal, int arrivals, int bytes) {
  Counts counts = counts_of(signal);
  if (counts.arrivals + arrivals < 0) fault("more arrivals at a signal than its round takes");
  if (arrivals != 0 && counts.mark == kMarkUnseen)
    fault("an arrival at a signal whose last round was never awaited");
  sanitizers::release(&signal);
  counts.arrivals += arrivals;
  counts.bytes += bytes;
  store(signal, counts);
}

bool emulator::has_ended(const simt::Signal& signal, int round) {
  return (std::bit_cast<Counts>(signal.state).round - round) % 2 != 0;
}

emulator::Turn emulator::wait_at(simt::Signal& signal, int round) {
  static_cast<void>(counts_of(signal));
  Warp& warp = *Cluster::thread().warp;
  warp.signal = &signal;
  warp.signal_round = round;
  return wait_for(Wait::kSignal);
}

void emulator::leave(simt::Signal& signal) {
  Counts counts = counts_of(signal);
  counts.mark = kMark;
  store(signal, counts);
  sanitizers::acquire(&signal);
}

void emulator::start_copy(void* to, int bytes, simt::Signal& signal,
                          const std::function<void()>& copy) {
  static_cast<void>(counts_of(signal));
  auto land = [copy, bytes, &signal] {
    copy();
    count_at(signal, 0, -bytes);
  };
  // ThreadSanitizer judges the copy as the thread's own, whenever it happens.
  if (sanitizers::kFindsRaces) {
    land();
    return;
  }
  std::memset(to, 0xFF, bytes);
  Cluster::current().defer(std::move(land));
}

}  // namespace samebits
