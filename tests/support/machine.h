#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <stdexcept>
#include <vector>

#include "properties/memory/space.h"

namespace samebits::test {

/// A test that is built once for the emulator and once for a GPU.
class OnMachine : public testing::Test {
 protected:
  void SetUp() override {
#ifdef SAMEBITS_TEST_ON_GPU
    try {
      space_ = harness::make_cuda_space();
    } catch (const std::runtime_error& error) {
      GTEST_SKIP() << error.what();
    }
#else
    space_ = harness::make_host_space();
#endif
  }

  harness::Space& space() { return *space_; }

  /// A copy in the machine's memory, which lasts for the test.
  template <class T>
  T* upload(const std::vector<T>& values) {
    return reinterpret_cast<T*>(kept_.emplace_back(space_->upload(values)).get());
  }

  template <class T>
  std::vector<T> download(const T* data, size_t count) {
    space_->synchronize();
    std::vector<T> values(count);
    space_->copy_out(values.data(), data, count * sizeof(T));
    return values;
  }

 private:
  std::unique_ptr<harness::Space> space_;
  std::vector<harness::Allocation> kept_;
};

}  // namespace samebits::test
