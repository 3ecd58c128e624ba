#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "properties/case/trial.h"
#include "properties/memory/buffer.h"
#include "properties/topk/answers.h"
#include "properties/topk/batch.h"

namespace samebits::harness::topk {

/// All that may differ between two calls that must agree.
struct Setup {
  Layout layout;
  Options options;
  bool pass_hints = false;
  std::optional<Hints> hints = {};  ///< In place of the requests' own.
  /// As a score this is finite and wins, and as an index it is out of range.
  uint8_t poison = 0x7B;

  static Setup of(const Spec& spec) { return {spec.layout, spec.options, spec.has_hints()}; }
};

/// The memory of a call to the target, for batches of one shape.
class Call {
 public:
  /// Loads `batch`.
  Call(Trial& trial, const Spec& spec, Answers& answers, const Setup& setup, const Batch& batch);

  /// Replaces the inputs and poisons the output. The workspace keeps what earlier calls left in it.
  void load(const Batch& batch);

  [[nodiscard]] const Arguments& arguments() const { return arguments_; }
  [[nodiscard]] const Buffer& out() const { return buffers_.at("out"); }
  Buffer& buffer(const std::string& name) { return buffers_.at(name); }
  [[nodiscard]] const std::map<std::string, Buffer>& buffers() const { return buffers_; }

  /// Each of these joins the arguments.
  Buffer& add_matrix(const std::string& name, DLDataType dtype, int64_t rows, int64_t columns,
                     const View& view);
  Buffer& add_vector(const std::string& name, int64_t size, const View& view);
  void set_option(const std::string& name, int64_t value) { arguments_.options[name] = value; }
  [[nodiscard]] int32_t poison_word() const {
    return static_cast<int32_t>(setup_.poison * 0x01010101U);
  }

  /// An output of the same layout, poisoned.
  [[nodiscard]] Buffer spare_output() const;
  /// Puts the poison back in the elements of those buffers that it has.
  void undo_writes(const std::vector<std::string>& names = {"out", "workspace"});

 private:
  void write_lengths(const Batch& batch);

  Space& space_;
  const Spec& spec_;
  Answers& answers_;
  Setup setup_;
  std::map<std::string, Buffer> buffers_;
  Arguments arguments_;
};

}  // namespace samebits::harness::topk
