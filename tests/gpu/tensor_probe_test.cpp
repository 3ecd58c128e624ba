#include "properties/builtin/tensor_probe.h"

#include "tests/support/machine.h"

namespace samebits::test {
namespace {

using TensorProbe = OnMachine;

TEST_F(TensorProbe, PassesOnHopper) {
  Device device;
  ASSERT_TRUE(device_of(upload(std::vector{0}), device).ok());
  if (device.arch != 90) GTEST_SKIP() << "the rule was measured on sm_90";
  EXPECT_TRUE(numerics::adds_as_hopper(
      [&](auto& blocks) { harness::builtin::multiply_on(device, blocks); }));
}

}  // namespace
}  // namespace samebits::test
