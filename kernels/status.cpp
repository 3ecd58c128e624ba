#include "samebits/status.h"

#include <cstdarg>
#include <cstdio>

namespace samebits {

Status Status::error(Code code, const char* format, ...) {
  Status status;
  status.code_ = code;
  va_list values;
  va_start(values, format);
  std::vsnprintf(status.message_.data(), status.message_.size(), format, values);
  va_end(values);
  return status;
}

}  // namespace samebits
