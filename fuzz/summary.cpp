#include "fuzz/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

namespace samebits::fuzz {
namespace {

template <class Tally>
void add_to(Tally& sum, const Tally& more) {
  for (const auto& [name, amount] : more) sum[name] += amount;
}

/// Keeps the case that is of most use.
void add_finding(std::vector<Finding>& findings, Finding finding) {
  const auto seen = std::ranges::find(findings, finding.signature(), &Finding::signature);
  if (seen == findings.end()) {
    findings.push_back(std::move(finding));
    return;
  }
  const auto rank = [](const Finding& one) {
    return std::tuple(!one.minimised, one.failed_replays == 0, one.subject->json().size());
  };
  const int64_t occurrences = seen->occurrences + finding.occurrences;
  if (rank(finding) < rank(*seen)) *seen = std::move(finding);
  seen->occurrences = occurrences;
}

void add_pass(Pass& sum, const Pass& more) {
  sum.target = more.target;
  sum.contract = more.contract;
  sum.seconds += more.seconds;
  sum.cases += more.cases;
  add_to(sum.groups, more.groups);
  add_to(sum.skipped, more.skipped);
  add_to(sum.checked, more.checked);
  for (const auto& [op, seconds] : more.seconds_by_operator)
    add_to(sum.seconds_by_operator[op], seconds);
  sum.kernels.insert(more.kernels.begin(), more.kernels.end());
  sum.probes.insert(more.probes.begin(), more.probes.end());
  sum.probes_hit.insert(more.probes_hit.begin(), more.probes_hit.end());
  for (const Finding& finding : more.findings) add_finding(sum.findings, finding);
  for (const Known& known : more.fixed) {
    if (link_for(sum.fixed, known.signature).empty()) sum.fixed.push_back(known);
  }
}

/// What still shows in any shard is not fixed, and what has left the list is no longer known.
void classify(Pass& pass, std::vector<Finding>& mended, const std::vector<Known>& known) {
  const auto still_shows = [&](const Signature& signature) {
    return std::ranges::find(pass.findings, signature, &Finding::signature) != pass.findings.end();
  };
  for (Finding& finding : pass.findings) finding.link = link_for(known, finding.signature());
  std::erase_if(mended, [&](const Finding& finding) { return still_shows(finding.signature()); });
  std::erase_if(pass.fixed,
                [&](const Known& entry) { return link_for(known, entry.signature).empty(); });
  std::ranges::sort(pass.findings, {}, &Finding::signature);
}

/// Of a target's shards, in the split that was last saved.
std::vector<Shard> missing_among(const std::vector<const Record*>& records) {
  const int count = std::ranges::max(records, {}, &Record::saved_at)->shard.count;
  std::set<int> present;
  for (const Record* record : records) {
    if (record->shard.count == count) present.insert(record->shard.index);
  }
  std::vector<Shard> missing;
  for (int index = 0; index < count; ++index) {
    if (!present.contains(index)) missing.push_back({index, count});
  }
  return missing;
}

std::string gaps_in(const Summary& summary) {
  std::vector<std::string> gaps;
  for (const auto& [target, shards] : summary.missing) {
    for (const Shard& shard : shards)
      gaps.push_back(fmt::format("shard {}/{} is missing", shard.index, shard.count));
  }
  for (const Record& record : summary.records) {
    if (record.status == Status::kFinished) continue;
    gaps.push_back(fmt::format(
        "shard {}/{} {}", record.shard.index, record.shard.count,
        record.status == Status::kBroken ? "broke: " + record.trouble : "has not finished"));
  }
  constexpr size_t kMostShown = 4;
  const size_t shown = std::min(gaps.size(), kMostShown);
  return fmt::format("{}{}", fmt::join(std::span(gaps).first(shown), "; "),
                     shown < gaps.size() ? fmt::format("; and {} more", gaps.size() - shown) : "");
}

}  // namespace

Summary summarize(std::vector<Record> records, const std::vector<Known>& known, bool expects_all) {
  Summary summary = {.run = {{}, true}, .mended = {}, .missing = {}, .records = std::move(records)};
  std::map<std::string, std::vector<const Record*>> by_target;
  for (const Record& record : summary.records) by_target[record.pass.target].push_back(&record);
  for (const auto& [target, shards] : by_target) {
    Pass& pass = summary.run.passes.emplace_back();
    for (const Record* record : shards) {
      add_pass(pass, record->pass);
      for (const Finding& finding : record->mended) add_finding(summary.mended[target], finding);
    }
    classify(pass, summary.mended[target], known_for(known, target));
    if (expects_all) summary.missing[target] = missing_among(shards);
  }
  summary.run.incomplete = gaps_in(summary);
  return summary;
}

}  // namespace samebits::fuzz
