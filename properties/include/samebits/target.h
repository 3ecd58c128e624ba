/* The interface between the samebits harness and kernels under test.
 *
 * A target is a shared library that exports `samebits_target` and hides its other symbols. The
 * harness loads it in a worker process and calls it from one thread. docs/targets.md describes the
 * contract, and the tensors and options of each operator.
 */
#ifndef SAMEBITS_TARGET_H_
#define SAMEBITS_TARGET_H_

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-redundant-void-arg, performance-enum-size): this header is C. */

enum { SAMEBITS_TARGET_ABI = 1 };

/* What `plan`, `run` and the graph functions return. */
enum {
  SAMEBITS_OK = 0,
  SAMEBITS_REFUSED = 1,        /* The arguments are bad, and nothing ran. */
  SAMEBITS_FAILED = 2,         /* The device or the runtime failed. */
  SAMEBITS_THREW = 3,          /* The target's own host code failed. */
  SAMEBITS_NOT_IMPLEMENTED = 4 /* Nothing ran, and the case counts as not checked. */
};

/* `strides` is always set, and `byte_offset` is always 0. */
struct SamebitsTensor {
  const char* name;
  DLTensor tensor;
};

/* `text` is null for a number. */
struct SamebitsOption {
  const char* name;
  const char* text;
  double number;
};

struct SamebitsCall {
  const char* op;
  const struct SamebitsTensor* tensors;
  size_t tensor_count;
  const struct SamebitsOption* options;
  size_t option_count;
  void* stream; /* A cudaStream_t, or null on the host. */
  void* workspace;
  size_t workspace_bytes;
};

/* Arrives zeroed. */
struct SamebitsReport {
  char kernel[64];        /* "engine/variant" */
  char message[256];      /* Why this kernel, or why the call was refused or failed. */
  size_t workspace_bytes; /* Set by `plan`. */
  int32_t fallback;       /* Nonzero if the call could not have what it asked for. */
};

/* `contract` and `run` are required. The other functions may be null. */
struct SamebitsTarget {
  uint32_t abi; /* SAMEBITS_TARGET_ABI */

  /* JSON that says what the target takes and promises, or {"unavailable": "why"}. */
  const char* (*contract)(void);
  /* Enqueues the call on its stream. A host target finishes it before returning. */
  int (*run)(const struct SamebitsCall* call, struct SamebitsReport* report);
  /* Says which kernel `run` would use, and how much workspace it needs. */
  int (*plan)(const struct SamebitsCall* call, struct SamebitsReport* report);

  /* The names of the probes hit since the last time, each followed by a newline. */
  const char* (*take_probes)(void);

  /* For emulated devices: picks one of the contract's profiles, and seeds the scheduling. */
  void (*set_machine)(const char* profile, uint64_t seed);

  /* For targets that capture their own graphs, on the stream of the call before. A CUDA target
   * without these gets plain stream capture. `end_capture` returns null if it failed. */
  void (*begin_capture)(void);
  void* (*end_capture)(void);
  int (*launch_graph)(void* graph, struct SamebitsReport* report);
  void (*destroy_graph)(void* graph);
  size_t (*graph_launches)(void* graph);
};

__attribute__((visibility("default"))) const struct SamebitsTarget* samebits_target(void);

/* NOLINTEND(modernize-redundant-void-arg, performance-enum-size) */

#ifdef __cplusplus
}
#endif

#endif /* SAMEBITS_TARGET_H_ */
