// Faults that put a campaign's own machinery to the test.
#include <chrono>
#include <cstdio>
#include <fstream>
#include <random>
#include <thread>

#include "tests/support/faulty_call.h"

namespace samebits::test {
namespace {

bool is_wide(Call& call) { return call.tensor("logits").ndim == 2 && call.width() > 16384; }

/// Gives a wrong index where `strikes` says so.
auto wrong_when(const std::function<bool(Call&)>& strikes) {
  return [strikes](Call& call) {
    if (call.run() == SAMEBITS_OK && call.rows() > 0 && strikes(call)) call.at("out", 0, 0) = -5;
  };
}

}  // namespace

Faults campaign_faults() {
  return {
      {"none", [](Call& call) { call.run(); }},
      {"wrong_past_16384", wrong_when(is_wide)},
      {"wrong_half_the_time",
       wrong_when([](Call& call) { return is_wide(call) && std::random_device()() % 2 == 0; })},
      {"wrong_after_a_wide_call", wrong_when([](Call& call) {
         static bool has_been_wide = false;
         has_been_wide = has_been_wide || is_wide(call);
         return has_been_wide && call.k() == 7 && !is_wide(call);
       })},
      {"speaks_html",
       [](Call& call) {
         wrong_when(is_wide)(call);
         std::snprintf(call.report().kernel, 64, "<script>document.title=1</script><img src=x>");
       }},
      {"takes_all_memory",
       [](Call& call) {
         static std::deque<std::string> hoard;
         while (is_wide(call) && hoard.size() < 64) {
           hoard.emplace_back(8 << 20, 'x');
           std::this_thread::sleep_for(std::chrono::milliseconds(5));
         }
         call.run();
       }},
      {"leaks",
       [](Call& call) {
         static std::deque<std::string> lost;
         lost.emplace_back(256 << 10, 'x');
         call.run();
       }},
      {"outlives_a_sick_device",
       [](Call& call) {
         if (is_wide(call)) {
           std::ofstream(kSickFile).put('\n');
           std::abort();
         }
         call.run();
       }},
      {"crashes_beside_others",
       [](Call& call) {
         // Long enough for the other lanes to be in their calls.
         std::this_thread::sleep_for(std::chrono::milliseconds(is_wide(call) ? 20 : 5));
         if (is_wide(call)) std::abort();
         call.run();
       }},
  };
}

}  // namespace samebits::test
