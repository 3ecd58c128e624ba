#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace samebits::harness {

/// An exception type of its own for each tag, built from a format string.
template <class Tag>
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// The user's options or files are at fault.
using InputError = Error<struct InputTag>;
/// The machine is at fault: a device is missing or sick, or a worker was killed.
using EnvironmentError = Error<struct EnvironmentTag>;
/// A file cannot be written.
using DiskError = Error<struct DiskTag>;
/// The device reported an error after a target's call, and may be unusable.
using DeviceFault = Error<struct FaultTag>;
/// This target cannot run this case.
using Unsupported = Error<struct UnsupportedTag>;

}  // namespace samebits::harness
