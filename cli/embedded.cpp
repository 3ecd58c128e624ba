// The harness as a library, for Python: as a worker, and to save a production call.
#include <exception>

#include "bench/measure.h"
#include "properties/case/case.h"
#include "properties/case/live_call.h"
#include "properties/errors.h"
#include "properties/run/serve.h"

using namespace samebits::harness;

extern "C" void samebits_serve(const SamebitsTarget* table, const char* name) {
  serve([&](int /*lane*/, int lanes) { return Target(table, name, lanes); }, {},
        samebits::bench::measure);
}

extern "C" int samebits_save_call(const SamebitsCall* given, const char* path,
                                  SamebitsReport* report) {
  try {
    LiveCall call(*given);
    if (!contains(operator_names(), call.op())) throw InputError("{} has no cases", call.op());
    if (std::filesystem::path(path).extension() != ".json")
      throw InputError("the path is {}; allowed: a name that ends in .json", path);
    family_of(call.op()).save_call(call, path);
    return SAMEBITS_OK;
  } catch (const std::exception& error) {
    std::string_view(error.what()).copy(report->message, sizeof(report->message) - 1);
    return dynamic_cast<const InputError*>(&error) != nullptr ? SAMEBITS_REFUSED : SAMEBITS_FAILED;
  }
}
