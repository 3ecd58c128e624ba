#include "fuzz/corpus.h"

#include <utility>

#include "properties/errors.h"
#include "properties/run/report.h"

namespace samebits::fuzz {

namespace fs = std::filesystem;

Corpus::Corpus(fs::path folder, std::vector<std::string> ops, size_t most_bytes)
    : folder_(std::move(folder)), ops_(std::move(ops)), most_bytes_(most_bytes) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) throw DiskError("cannot create {}: {}", folder_.string(), error.message());
}

std::vector<Job> Corpus::take_new() {
  constexpr size_t kBlockBytes = 4096;
  std::vector<Job> jobs;
  for (const fs::path& file : case_files({folder_})) {
    if (!seen_.insert(file).second || is_json_report(file)) continue;
    const CasePtr subject = load_case(file);
    bytes_ += (fs::file_size(file) / kBlockBytes + 1) * kBlockBytes;
    if (contains(ops_, subject->header().op)) jobs.push_back({subject, "from the corpus", file});
  }
  return jobs;
}

}  // namespace samebits::fuzz
