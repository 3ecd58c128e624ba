// An engine that has only the installed kernel library. This call is refused before it needs a GPU.
#include <samebits/topk.h>

#include <string_view>

int main() {
  const samebits::Status status = samebits::topk_decode({}, nullptr);
  return std::string_view(status.message()) == "out.columns is 0; allowed: 1 to 4096" ? 0 : 1;
}
