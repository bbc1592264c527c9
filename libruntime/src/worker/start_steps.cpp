#include "worker/start_steps.hpp"

#include <fmt/core.h>

#include "protocol/portable.hpp"
#include "worker/invocation.hpp"

namespace troupe::worker {

using namespace protocol;

namespace {

class step_invocation final : public detail::invocation {
public:
  step_invocation(client& owner, const start_step& step) {
    for (const auto id : step.inputs)
      inputs_.push_back(owner.open(*held_.emplace_back(owner.adopt(id)).get(), std::nullopt));
    arguments_ = detail::reader(inputs_.back().data);
  }

  detail::reader& arguments() override { return arguments_; }
  detail::reader next_input() override { return detail::reader(inputs_.at(next_++).data); }
  std::shared_ptr<void> end_arguments() override { return arguments_.end_value(); }
  void set_result(detail::writer&) override {}

private:
  std::vector<handle> held_;
  std::vector<detail::pinned_bytes> inputs_;
  detail::reader arguments_{{}};
  std::size_t next_ = 0;
};

std::vector<start_step> steps_of(client& owner) {
  return has_start_steps() ? owner.link.ask(q::start_steps{}) : std::vector<start_step>();
}

} // namespace

void take_start_step(client& owner, const start_step& step) try {
  step_invocation call(owner, step);
  find_function(step.function)->run(call);
} catch (...) {
  const auto cause = thrown_by({}, {}, true);
  throw error(fmt::format("its start with {} threw {}: {}", function_name(step.function),
                          cause.exception_type, cause.text));
}

void take_start_steps(client& owner) {
  for (const auto& each : steps_of(owner))
    take_start_step(owner, each);
}

std::vector<copied_step> copy_start_steps(client& owner) {
  owner.prepare_to_submit();
  std::vector<copied_step> all;
  for (const auto& [function, inputs] : steps_of(owner)) {
    auto& copy = all.emplace_back(copied_step{function, function_name(function)});
    for (const auto id : inputs) {
      const auto input = owner.adopt(id);
      copy.inputs.emplace_back(owner.open(*input.get(), std::nullopt).data);
      if (!input.get()->contents->contains.empty())
        throw error(fmt::format("what workers are given for {} {}", copy.name, holds_a_ref));
    }
  }
  return all;
}

void adopt_start_steps(client& owner, const std::vector<copied_step>& steps) {
  start_steps all;
  std::vector<handle> held;
  for (const auto& each : steps) {
    if (function_name(each.function) != each.name)
      throw error(fmt::format("its workers start with {} of another executable", each.name));
    auto& listed = all.steps.emplace_back(start_step{each.function, {}});
    for (const auto& bytes : each.inputs) {
      detail::writer input;
      input.own = bytes;
      listed.inputs.push_back(held.emplace_back(owner.put(input)).id());
    }
  }
  owner.link.tell(all);
}

} // namespace troupe::worker
