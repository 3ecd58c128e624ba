#pragma once

#include <cstdint>

#include "cli/options.h"

namespace samebits::cli {

enum class Exit : uint8_t { kPassed, kFindings, kBadInput, kBadEnvironment };

Exit check(const Options& options);
Exit replay(const Options& options);
Exit minimize(const Options& options);
Exit fuzz(const Options& options);
Exit report(const Options& options);
Exit export_findings(const Options& options);
Exit bench(const Options& options);
Exit info(const Options& options);

}  // namespace samebits::cli
