#include "fuzz/breeder.h"

#include <algorithm>
#include <mutex>

#include "properties/case/breeding.h"
#include "properties/case/draw.h"

namespace samebits::fuzz {
namespace {

/// The emulator's whole budget, at which the planted faults are found. A case of a GPU's full
/// budget takes as long as dozens of these, so at these odds the two sizes share a campaign's time.
constexpr int64_t kSmallWork = 640 << 10;
constexpr int kSmallForEachFull = 64;
constexpr int kTries = 8;

/// RapidCheck keeps the state of a draw in a global.
std::mutex drawing;

}  // namespace

Breeder::Breeder(const Contract& contract, const std::vector<std::string>& ops)
    : small_{contract}, full_{contract} {
  small_.contract.budget.work = std::min(contract.budget.work, kSmallWork);
  for (const std::string& op : ops.empty() ? operator_names() : ops) {
    if (contract.find(op) == nullptr) continue;
    ops_.push_back(op);
    for (Size* size : {&small_, &full_})
      size->generators.push_back(breeding_of(op).generator(size->contract, op));
  }
}

const Breeder::Size& Breeder::draw_size() const {
  return draw::one_in(kSmallForEachFull) ? full_ : small_;
}

CasePtr Breeder::fresh(const rc::Random& random) const {
  const std::scoped_lock lock(drawing);
  return rc::gen::exec([&] { return *draw::element_of(draw_size().generators); })(random).value();
}

CasePtr Breeder::child_of(const Case& parent, const Case* mate, rc::Random random) const {
  const CasePtr plain = parent.with_header({parent.header().op, "", {}, parent.header().machine});
  const auto breed = rc::gen::exec([&]() -> CasePtr {
    const Size& size = draw_size();
    Contract contract = size.contract;
    // Otherwise one large case in the corpus would have children of every size up to the budget.
    const int64_t work = std::max(plain->work(contract.budget), kSmallWork);
    contract.budget.work = std::min(contract.budget.work, 2 * work);
    const std::string unchanged = plain->json();
    for (int tries = 0; tries < kTries; ++tries) {
      CasePtr child = breeding_of(plain->header().op).child_of(*plain, mate, contract);
      if (child && child->json() != unchanged) return child;
    }
    return nullptr;
  });
  const std::scoped_lock lock(drawing);
  return breed(random).value();
}

std::vector<int> features_of(const Case& subject, const Verdict& verdict) {
  std::vector<int> features;
  const auto add = [&](const std::string& first, const std::string& second) {
    const std::string name = subject.header().op + '\n' + first + '\n' + second;
    features.push_back(static_cast<int>(std::hash<std::string>()(name) % kFeatureSpace));
  };
  for (const std::string& probe : verdict.probes) add("", probe);
  for (const std::string& feature : subject.features()) {
    add(verdict.kernels.empty() ? "" : verdict.kernels.front(), feature);
  }
  return features;
}

}  // namespace samebits::fuzz
