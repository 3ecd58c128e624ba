#include "properties/case/case.h"

#include <fmt/format.h>

#include <algorithm>

#include "properties/errors.h"
#include "properties/format/files.h"

namespace samebits::harness {

namespace fs = std::filesystem;

void describe(Fields& fields, Machine& machine) {
  fields.optional("profile", machine.profile);
  fields.optional("seed", machine.seed);
}

void describe(Fields& fields, Header& header) {
  int version = kCaseVersion;
  fields.required("version", version, {.low = 1});
  if (version > kCaseVersion) {
    fields.fail("version", fmt::format("is {}, from a newer samebits; this one reads up to {}",
                                       version, kCaseVersion));
  }
  fields.required("operator", header.op);
  if (fields.reading() && !contains(operator_names(), header.op)) {
    fields.fail("operator", fmt::format("is {:?}; allowed: {}", header.op.substr(0, 40),
                                        fmt::join(operator_names(), ", ")));
  }
  fields.optional("note", header.note);
  fields.optional("properties", header.properties);
  fields.optional("machine", header.machine);
  fields.optional("earlier", header.earlier);
  if (header.earlier.size() > kMaxEarlierCases) {
    fields.fail("earlier", fmt::format("has {} entries; allowed: at most {}", header.earlier.size(),
                                       kMaxEarlierCases));
  }
}

namespace {

/// Just enough of a case to find the family that reads all of it.
struct Envelope {
  Header header;
};

void describe(Fields& fields, Envelope& envelope) {
  describe(fields, envelope.header);
  fields.allow_others();
}

}  // namespace

CasePtr parse_case(std::string_view json, const std::string& source, const fs::path& folder) {
  const Header header = from_json<Envelope>(json, source).header;
  earlier_cases(header, source);
  return family_of(header.op).parse(json, source, folder);
}

std::vector<CasePtr> earlier_cases(const Header& header, const std::string& source) {
  std::vector<CasePtr> cases;
  for (const RawJson& json : header.earlier) {
    const std::string place = fmt::format("{}: earlier[{}]", source, cases.size());
    const CasePtr& earlier = cases.emplace_back(parse_case(json.text, place, {}));
    if (earlier->names_files() || !earlier->header().earlier.empty()) {
      throw InputError("{} cannot have tensors or earlier cases of its own", place);
    }
  }
  return cases;
}

CasePtr load_case(const fs::path& path) {
  return parse_case(read_file(path, kMaxCaseBytes), path.string(), path.parent_path());
}

std::vector<Property> properties_for(const Header& header, const Contract& contract,
                                     const std::vector<Property>& asked) {
  const OperatorContract* promised = contract.find(header.op);
  if (promised == nullptr) return {};
  std::vector<Property> chosen = header.properties;
  const auto is_asked = [&](Property property) {
    return asked.empty() || contains(asked, property);
  };
  if (chosen.empty()) {
    std::ranges::copy_if(all_of<Property>(), std::back_inserter(chosen), is_asked);
  } else if (std::ranges::none_of(chosen, is_asked)) {
    return {};
  }
  std::erase_if(chosen,
                [&](Property property) { return !contains(promised->properties, property); });
  return chosen;
}

std::vector<fs::path> case_files(const std::vector<fs::path>& paths) {
  std::vector<fs::path> files;
  for (const fs::path& path : paths) {
    if (!fs::is_directory(path)) {
      files.push_back(path);
      continue;
    }
    const auto first = std::ssize(files);
    for (fs::recursive_directory_iterator entry(path); entry != end(entry); ++entry) {
      // Hidden files are editors' and file managers' own, or a campaign's work in progress.
      if (entry->path().filename().string().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (entry->path().extension() == ".json" && !entry->is_directory()) {
        files.push_back(entry->path());
      }
    }
    std::sort(files.begin() + first, files.end());
  }
  return files;
}

}  // namespace samebits::harness
