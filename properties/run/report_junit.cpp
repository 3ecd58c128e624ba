// A suite for each pass, and a test for each property of each operator that was checked.
#include <fmt/core.h>

#include <pugixml.hpp>
#include <sstream>

#include "properties/format/json.h"
#include "properties/run/report.h"

namespace samebits::harness {
namespace {

pugi::xml_node add_test(pugi::xml_node suite, const std::string& group, std::string_view name) {
  pugi::xml_node test = suite.append_child("testcase");
  test.append_attribute("classname") = xml_safe(group).c_str();
  test.append_attribute("name") = std::string(name).c_str();
  return test;
}

/// Returns whether the test failed.
bool add_findings(pugi::xml_node test, const Pass& pass, const std::string& op, Property property) {
  std::string text;
  std::string first_kind;
  for (const Finding& finding : pass.findings) {
    if (finding.subject->header().op != op || finding.failure.property != property) continue;
    if (!finding.link.empty()) continue;
    if (text.empty()) first_kind = finding.failure.kind;
    text += finding_text(finding);
  }
  for (const Known& known : pass.fixed) {
    if (known.signature.op != op || known.signature.property != property) continue;
    if (text.empty()) first_kind = "a known finding is fixed";
    text += fixed_text(known);
  }
  if (text.empty()) return false;
  pugi::xml_node failure = test.append_child("failure");
  failure.append_attribute("message") = first_kind.c_str();
  failure.text() = xml_safe(text).c_str();
  return true;
}

void add_suite(pugi::xml_node root, const Pass& pass, const std::string& incomplete) {
  pugi::xml_node suite = root.append_child("testsuite");
  int failures = 0;
  auto checked = pass.checked;
  for (const Known& known : pass.fixed)
    checked.try_emplace({known.signature.op, known.signature.property});
  for (const auto& [what, count] : checked) {
    const auto& [op, property] = what;
    pugi::xml_node test = add_test(suite, fmt::format("{}.{}", pass.target, op), name_of(property));
    failures += add_findings(test, pass, op, property) ? 1 : 0;
    test.append_child("system-out").text() = fmt::format("{} cases", count).c_str();
  }
  const int errors = checked.empty() || !incomplete.empty() ? 1 : 0;
  if (errors > 0) {
    add_test(suite, pass.target, "ran").append_child("error").append_attribute("message") =
        incomplete.empty() ? "nothing was checked" : xml_safe(incomplete).c_str();
  }
  suite.append_attribute("name") = xml_safe(pass.target).c_str();
  suite.append_attribute("tests") = checked.size() + errors;
  suite.append_attribute("failures") = failures;
  suite.append_attribute("errors") = errors;
  suite.append_attribute("time") = fmt::format("{:.3f}", pass.seconds).c_str();
}

}  // namespace

std::string xml_safe(const std::string& raw) {
  auto text = Json::parse(one_line(raw)).get<std::string>();
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' && c != '\n'; }, ' ');
  return text;
}

std::string junit_report(const Run& run) {
  pugi::xml_document document;
  const pugi::xml_node root = document.append_child("testsuites");
  for (const Pass& pass : run.passes) add_suite(root, pass, run.incomplete);
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace samebits::harness
