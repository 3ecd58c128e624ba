#include "fuzz/record.h"

#include <fmt/core.h>

#include <algorithm>

#include "properties/errors.h"
#include "properties/format/files.h"

namespace samebits::harness {

void describe(Fields& fields, Finding& finding) {
  fields.required("failure", finding.failure);
  fields.required("case", finding.file);
  fields.optional("occurrences", finding.occurrences);
  fields.optional("first_picture", finding.first_picture);
  fields.optional("minimised", finding.minimised);
  fields.optional("minimised_in", finding.minimised_in);
  fields.optional("replays", finding.replays);
  fields.optional("failed_replays", finding.failed_replays);
  fields.optional("boundary", finding.boundary);
  fields.optional("target", finding.target);
  fields.optional("environment", finding.environment);
  fields.optional("found_after", finding.found_after);
}

void describe(Fields& fields, Pass& pass) {
  fields.required("target", pass.target);
  fields.optional("description", pass.contract.description);
  fields.optional("seconds", pass.seconds, {.low = 0});
  fields.optional("cases", pass.cases);
  fields.optional("sources", pass.groups);
  fields.optional("seconds_by_operator", pass.seconds_by_operator);
  fields.optional("skipped", pass.skipped);
  fields.optional("checked", pass.checked);
  fields.optional("kernels", pass.kernels);
  fields.optional("probes", pass.probes);
  fields.optional("probes_hit", pass.probes_hit);
  fields.optional("findings", pass.findings);
  fields.optional("fixed", pass.fixed);
}

}  // namespace samebits::harness

namespace samebits::fuzz {

namespace fs = std::filesystem;

void describe(Fields& fields, Sample& sample) {
  fields.optional("seconds", sample.seconds);
  fields.optional("cases", sample.cases);
  fields.optional("features", sample.features);
  fields.optional("megabytes", sample.megabytes);
}

void describe(Fields& fields, Record& record) {
  int version = kRecordVersion;
  fields.required("version", version, {.low = 1});
  if (version > kRecordVersion) {
    fields.fail("version", fmt::format("is {}, from a newer samebits; this one reads up to {}",
                                       version, kRecordVersion));
  }
  fields.required("shards", record.shard.count, {1, kMostShards});
  fields.required("shard", record.shard.index, {0, record.shard.count - 1});
  fields.required("status", record.status);
  fields.optional("trouble", record.trouble);
  fields.optional("environment", record.environment);
  fields.optional("saved_at", record.saved_at);
  fields.optional("seed", record.seed);
  fields.optional("drawn", record.drawn);
  fields.optional("round_started", record.round_started);
  fields.required("totals", record.pass);
  fields.optional("mended", record.mended);
  fields.optional("other_seconds", record.other_seconds);
  fields.optional("events", record.events);
  fields.optional("timeline", record.timeline);
  fields.optional("killers", record.killers);
}

void Folder::save(const std::string& name, Record record) const {
  // So that the folder can be moved, or mounted elsewhere.
  for (std::vector<Finding>* findings : {&record.pass.findings, &record.mended}) {
    for (Finding& finding : *findings) finding.file = finding.file.filename();
  }
  replace_file(record_file(name), to_json(std::move(record), true));
}

Record Folder::load(const fs::path& file) const {
  constexpr size_t kMostBytes = 64 << 20;
  auto record = from_json<Record>(read_file(file, kMostBytes), file.string());
  for (std::vector<Finding>* list : {&record.pass.findings, &record.mended}) {
    for (Finding& finding : *list) {
      finding.file = findings() / finding.file.filename();
      try {
        finding.subject = load_case(finding.file);
      } catch (const InputError&) {
        if (fs::exists(finding.file)) throw;
      }
    }
    std::erase_if(*list, [](const Finding& finding) { return finding.subject == nullptr; });
  }
  return record;
}

std::vector<Record> Folder::load_all() const {
  std::vector<Record> records;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(record_file("").parent_path(), absent)) {
    const bool is_hidden = entry.path().filename().string().starts_with('.');
    if (entry.path().extension() == ".shard" && !is_hidden) records.push_back(load(entry.path()));
  }
  std::ranges::sort(records, {}, [](const Record& record) {
    return std::tie(record.pass.target, record.shard.count, record.shard.index);
  });
  return records;
}

std::string shard_name(const std::string& target, const Shard& shard) {
  const fs::path path = fs::path(target).lexically_normal();
  // Two libraries of one name, in two folders, are two targets.
  const std::string place =
      path.has_parent_path() ? fmt::format("-{:08x}", digest_of(path.parent_path().string())) : "";
  return fmt::format("{}{}-{}-of-{}", path.stem().string(), place, shard.index, shard.count);
}

}  // namespace samebits::fuzz
