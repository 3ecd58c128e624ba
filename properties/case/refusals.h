// What bad arguments must get from any operator.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "properties/case/trial.h"
#include "properties/memory/buffer.h"

namespace samebits::harness {

/// One way to spoil a call. The refusal must name `field` and, if one is given, `value`.
struct Spoiler {
  std::string what;
  std::string field;
  std::string value;
  std::function<void(Arguments&)> apply;
};

Spoiler resized(const std::string& tensor, size_t axis, int64_t size);
Spoiler with_option(const std::string& name, int64_t value);
/// A wrong type, a wrong address and wrong axes. A null optional tensor is merely absent.
void add_tensor_spoilers(const std::string& name, bool is_optional, std::vector<Spoiler>& spoilers);

/// Each spoiled call must be refused clearly, and leave `out` alone.
void expect_refusals(Trial& trial, const Arguments& valid, const std::vector<Spoiler>& spoilers,
                     const Buffer& out);
void expect_empty_batch_accepted(Trial& trial, const Arguments& empty, const Buffer& out);

/// Passes a cleared status word with the calls, and fails the trial unless they leave `expected`.
class StatusWord {
 public:
  explicit StatusWord(Trial& trial);
  [[nodiscard]] Tensor tensor() const { return word_.vector(); }
  void expect(uint32_t expected) const;

 private:
  Trial& trial_;
  Buffer word_;
};

}  // namespace samebits::harness
