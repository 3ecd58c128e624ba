#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "properties/recurrent/engine.h"

namespace samebits::harness::recurrent {

/// Every row of a run, in order.
struct Trace {
  std::vector<Owner> owners;
  std::vector<RowTrace> rows = {};
  std::map<Role, Words> parameters = {};  ///< Only where inputs were asked for.
};

/// What a row leaves behind.
enum class Part : uint8_t { kOut, kState, kWindow };

/// One element of it.
struct Spot {
  const RowTrace* row;
  Part part;
  size_t element;
  size_t save = 0;
};

float widened(uint32_t word, DType dtype);
/// All NaNs are one value.
bool differ(uint32_t a, uint32_t b, DType dtype);
std::optional<size_t> first_difference(std::span<const uint32_t> a, std::span<const uint32_t> b,
                                       DType dtype, bool has_signed_zeros = true);

/// A case on a target: what the properties share.
class Subject {
 public:
  /// Makes a loaded call, and returns when it is done.
  using Caller = std::function<void(Engine&, const Call&)>;

  /// Throws Unsupported if the case is outside the target's contract.
  Subject(const Spec& spec, Trial& trial);

  [[nodiscard]] const Spec& spec() const { return spec_; }
  [[nodiscard]] const Takes& takes() const { return takes_; }
  [[nodiscard]] Trial& trial() const { return trial_; }
  [[nodiscard]] const History& history() const { return history_; }
  [[nodiscard]] bool promises(Property property) const {
    return contains(trial_.target().contract().find(spec_.header.op)->properties, property);
  }
  [[nodiscard]] bool is_chunked() const {
    return spec_.has_scan() && takes_.numerics_for(spec_.options) == Numerics::kChunked;
  }
  [[nodiscard]] bool can_pad() const { return takes_.has(Feature::kPadding) || !spec_.has_batch(); }
  [[nodiscard]] bool can_log() const {
    return spec_.has_scan() && spec_.geometry.state_dtype == DType::kF32 &&
           takes_.has(Feature::kLog);
  }

  /// As the case has it.
  [[nodiscard]] Setup own_setup() const;
  /// The same without far strides, which cost gigabytes of address space.
  [[nodiscard]] Setup setup() const;

  void call(Engine& engine, const Call& call) const;
  Trace play(Engine& engine, const std::vector<Call>& calls, const Caller& caller,
             bool with_inputs = false) const;
  [[nodiscard]] Trace run(const History& history, const Setup& setup) const;
  /// The case as it stands, with its inputs. The bitwise properties compare with this and not with
  /// the oracle, so that they hold for a target with other arithmetic.
  const Trace& baseline();

  /// Fails the trial with `kind` unless every token and state that both runs have is the same.
  /// Returns whether there was any.
  // NOLINTNEXTLINE(modernize-use-nodiscard): most callers know that there is.
  bool expect_same(const Trace& expected, const Trace& actual, const std::string& kind,
                   const std::string& how) const;
  /// Padding rows output zero, and rows with bad slots NaN.
  void expect_fillers(const Trace& trace) const;

  [[nodiscard]] DType dtype_of(Part part) const;
  /// Fills in where the failure is, and the actual bits.
  [[noreturn]] void fail_at(const Trace& trace, const Spot& spot, Failure failure) const;
  /// The token, state or window that `spot` is in.
  [[nodiscard]] Region region_of(const Spot& spot) const;
  /// That it must hold `words`.
  [[nodiscard]] Evidence must_equal(const Spot& spot, std::span<const uint32_t> words) const;
  [[nodiscard]] std::string shown(uint32_t word, Part part) const;
  /// Of the whole output, state or window that `spot` is in.
  [[nodiscard]] Picture picture_at(const Spot& spot,
                                   const std::function<bool(size_t)>& differs) const;

 private:
  [[nodiscard]] std::string name_of(const Spot& spot) const;

  const Spec& spec_;
  Trial& trial_;
  Takes takes_;
  History history_;
  std::optional<Trace> baseline_;
};

const Words& words_of(const RowTrace& row, Part part, size_t save);

}  // namespace samebits::harness::recurrent
