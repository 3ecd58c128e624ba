#include "tests/support/program.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <cstdlib>
#include <stdexcept>

#include "properties/format/files.h"

namespace samebits::test {

namespace fs = std::filesystem;
using harness::resource;

std::string on_target(const std::string& target) {
  return fmt::format(R"(on() {{ samebits "$@" --target '{}' --json report; }}; on)", target);
}

std::string sound() { return on_target("emulator"); }

std::string faulty(const std::string& fault, const std::string& machine) {
  return fmt::format("export FAULT={} SOUND_TARGET='{}'; {}", fault,
                     resource("../targets/" + machine + ".so").string(),
                     on_target(resource("faulty.so")));
}

std::string case_with(const std::string& geometry, const std::string& requests,
                      const std::string& more_fields) {
  return fmt::format(
      R"({{"version": 1, "operator": "topk_decode", "geometry": {}, "requests": [{}]{}{}}})",
      geometry, requests, more_fields.empty() ? "" : ", ", more_fields);
}

Scratch::Scratch() {
  std::string name = fs::temp_directory_path() / "samebits-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
  path_ = name;
}

Scratch::~Scratch() { fs::remove_all(path_); }

void Scratch::write(const std::string& name, const std::string& bytes) const {
  harness::write_file(path_ / name, bytes);
}

std::string Scratch::read(const std::string& name) const {
  return harness::read_file(path_ / name, SIZE_MAX);
}

Outcome Scratch::run(const std::string& command) const {
  fs::remove(path_ / "report");
  const std::string script = fmt::format("cd '{}' && PATH='{}':$PATH && ({}) >output 2>&1",
                                         path_.string(), resource("..").string(), command);
  const int status = std::system(script.c_str());
  const std::string report = fs::exists(path_ / "report") ? read("report") : "null";
  return {WEXITSTATUS(status), read("output"), harness::Json::parse(report)};
}

std::string Scratch::catch_planted(const std::string& fault, const std::string& op,
                                   const std::string& property, const std::string& kind) const {
  Outcome found =
      run(fmt::format("{} check --op {} --property {} --cases 40", faulty(fault), op, property));
  EXPECT_EQ(found.code, 1) << found.text;
  for (const harness::Json& finding : found.json["findings"]) {
    if (finding["property"] != property || !finding["kind"].get<std::string>().contains(kind))
      continue;
    const Outcome again = run(faulty(fault) + " info && " + finding["replay"].get<std::string>());
    EXPECT_EQ(again.code, 1) << again.text;
    EXPECT_THAT(again.text, testing::HasSubstr(kind));
    EXPECT_EQ(run(sound() + " replay findings").code, 0);
    return read(finding["case"]);
  }
  ADD_FAILURE() << found.text;
  return "";
}

}  // namespace samebits::test
