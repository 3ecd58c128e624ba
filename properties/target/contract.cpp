#include "properties/target/contract.h"

namespace samebits::harness {

std::vector<Property> promisable_properties() {
  std::vector<Property> properties = all_of<Property>();
  std::erase(properties, Property::kAgainst);
  return properties;
}

void describe(Fields& fields, Budget& budget) {
  fields.optional("work", budget.work, {1 << 16, 1 << 30});
  fields.optional("row_cost", budget.row_cost, {0, 1 << 20});
}

void describe(Fields& fields, OperatorContract& op) {
  fields.required("name", op.name);
  fields.optional("properties", op.properties);
  fields.optional("takes", op.takes);
  fields.optional("probes", op.probes);
}

void describe(Fields& fields, Contract& contract) {
  fields.optional("unavailable", contract.unavailable);
  fields.optional("invalid", contract.invalid);
  if (!contract.unavailable.empty() || !contract.invalid.empty()) return;
  fields.optional("description", contract.description);
  fields.required("device", contract.device);
  fields.optional("budget", contract.budget);
  fields.optional("shares_process", contract.shares_process);
  fields.optional("compiles", contract.compiles);
  fields.optional("negative_strides", contract.negative_strides);
  fields.optional("profiles", contract.profiles);

  fields.required("operators", contract.operators);
  if (fields.reading() && contract.budget.work == 0) {
    contract.budget.work = contract.device == DeviceKind::kCuda ? 1 << 27 : 1 << 19;
  }
}

std::set<std::string> Contract::probes(const std::vector<std::string>& ops) const {
  std::set<std::string> names;
  for (const OperatorContract& op : operators) {
    if (ops.empty() || contains(ops, op.name)) names.insert(op.probes.begin(), op.probes.end());
  }
  return names;
}

const OperatorContract* Contract::find(std::string_view op) const {
  const auto found = std::ranges::find(operators, op, &OperatorContract::name);
  return found == operators.end() ? nullptr : &*found;
}

}  // namespace samebits::harness
