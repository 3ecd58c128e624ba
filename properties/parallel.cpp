#include "properties/parallel.h"

#include <sched.h>

namespace samebits::harness {

// Not hardware_concurrency: a CI job or Slurm task is often pinned to a few of a node's processors.
int usable_processors() {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof(allowed), &allowed);
  return std::max(CPU_COUNT(&allowed), 1);
}

}  // namespace samebits::harness
