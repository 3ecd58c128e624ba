#include "properties/run/jobs.h"

#include <fmt/core.h>
#include <rapidcheck.h>

#include <utility>

#include "properties/case/breeding.h"
#include "properties/run/report.h"

namespace samebits::harness {
namespace {

std::vector<std::string> chosen_of(const Family& family, const Contract& contract,
                                   const std::vector<std::string>& asked) {
  std::vector<std::string> ops = family.operators;
  std::erase_if(ops, [&](const std::string& op) {
    return contract.find(op) == nullptr || !(asked.empty() || contains(asked, op));
  });
  return ops;
}

}  // namespace

std::vector<Job> load_jobs(const std::vector<std::filesystem::path>& paths,
                           const std::vector<std::string>& ops) {
  std::vector<Job> jobs;
  for (const auto& file : case_files(paths)) {
    if (!contains(paths, file) && is_json_report(file)) continue;
    CasePtr loaded = load_case(file);
    if (ops.empty() || contains(ops, loaded->header().op))
      jobs.push_back({loaded, "from files", file});
  }
  return jobs;
}

JobSource jobs_from(std::vector<Job> jobs) {
  return [jobs = std::move(jobs)](size_t index) {
    return index < jobs.size() ? std::optional(jobs[index]) : std::nullopt;
  };
}

std::vector<Job> fitted_to(const Contract& contract, std::vector<Job> jobs,
                           const std::string& group) {
  std::erase_if(jobs, [&](const Job& job) { return !contract.find(job.subject->header().op); });
  for (Job& job : jobs) {
    const CasePtr scaled = job.subject->scaled_to(contract);
    job.group = scaled ? group + " in other sizes" : group;
    if (scaled) job.subject = scaled;
  }
  return jobs;
}

std::vector<Job> edge_jobs(const Contract& contract, const std::vector<std::string>& ops,
                           uint32_t seed) {
  std::vector<Job> jobs;
  for (const Family& family : families()) {
    for (const CasePtr& edge : breeding_of(family.operators[0])
                                   .edge_cases(contract, chosen_of(family, contract, ops), seed)) {
      jobs.push_back({edge, "at the plan's edges"});
    }
  }
  return jobs;
}

std::vector<Job> first_jobs(const Contract& contract, const std::vector<std::string>& ops) {
  std::vector<Job> jobs;
  for (const Family& family : families()) {
    for (const std::string& op : chosen_of(family, contract, ops)) {
      // Bits that equal the oracle's leave no room for another convention.
      if (contains(contract.find(op)->properties, Property::kOracle)) continue;
      for (const CasePtr& plain : family.first_cases(contract, op))
        jobs.push_back({plain, kFirstPass});
    }
  }
  return jobs;
}

JobSource suite(const Contract& contract, std::vector<Job> corpus, const SuiteOptions& options) {
  std::vector<Job> fixed = first_jobs(contract, options.ops);
  std::ranges::move(fitted_to(contract, std::move(corpus), "from the corpus"),
                    std::back_inserter(fixed));
  std::vector<rc::Gen<CasePtr>> generators;
  for (const Family& family : families()) {
    for (const std::string& op : chosen_of(family, contract, options.ops))
      generators.push_back(breeding_of(op).generator(contract, op));
  }
  std::ranges::move(edge_jobs(contract, options.ops, options.seed), std::back_inserter(fixed));

  return [fixed = std::move(fixed), generators, options](size_t index) -> std::optional<Job> {
    if (index < fixed.size()) return fixed[index];
    const size_t number = index - fixed.size();
    if (generators.empty() || number / generators.size() >= options.generated.value_or(SIZE_MAX))
      return std::nullopt;
    const rc::Random random(rc::Random::Key{options.seed, number, 0, 0});
    return Job{generators[number % generators.size()](random).value(),
               fmt::format("generated with seed {}", options.seed)};
  };
}

}  // namespace samebits::harness
