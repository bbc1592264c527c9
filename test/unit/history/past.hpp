#pragma once

#include "history/recorder.hpp"
#include "support/checks.hpp"
#include "unit/transcript.hpp"

namespace test {

/// A job's history, written as its tracker would.
struct past {
  static constexpr troupe::function_id function{1};

  explicit past(std::uint64_t budget = troupe::limits::history_bytes, int number = 99)
      : event_log(std::make_shared<troupe::history::event_log>(
            troupe::history::job_entry{.id = id(number), .program = "demo", .budget = budget})) {
    recorder.node_opened(0, "a");
  }

  void ran(int number, std::int64_t start_ns, std::uint64_t length_ns, const list& inputs = {},
           const troupe::protocol::value_ptr& result = carried()) {
    auto made = spec(number, inputs);
    made.function = function;
    recorder.begun(made);
    recorder.ran(made, 0, 0, {start_ns, length_ns, 7}, result, false);
    recorder.ended(made, is_failure(result));
  }

  troupe::history::excerpt whole() {
    recorder.publish();
    return event_log->since({});
  }

  template <class Record> std::vector<Record> all() {
    std::vector<Record> found;
    whole().each<Record>([&](Record one) { found.push_back(std::move(one)); });
    return found;
  }

  std::shared_ptr<troupe::history::event_log> event_log;
  troupe::history::recorder recorder{{event_log}};
};

} // namespace test
