#pragma once

#include <deque>

#include "lineage/tracker.hpp"
#include "supervision/root.hpp"
#include "unit/transcript.hpp"

namespace test {

constexpr troupe::link_id driver = troupe::link_id::self;
constexpr troupe::link_id a{1};
constexpr troupe::link_id b{2};

/// A home with a driver's node and two others, its root supervisor, and a disk for its journals.
struct home : troupe::lineage::effects {
  static constexpr std::uint64_t budget = 256 * troupe::limits::mib;

  std::deque<std::string> disk;
  troupe::lineage::tracker state{{.lineage_bytes = budget,
                                  .journal_bytes = budget,
                                  .disk =
                                      [this](std::string_view page) {
                                        return [&kept = disk.emplace_back(page)] { return kept; };
                                      }},
                                 *this};
  troupe::supervision::root root;
  transcript sent;
  std::vector<std::string> warnings;
  troupe::instant now{};

  home() {
    using troupe::protocol::job_opened;
    from(driver, job_opened{{"driver", "", {}, false}});
    from(a, job_opened{{"a", "a:1", {.cpus = 1}, true}});
    from(b, job_opened{{"b", "b:1", {.cpus = 1, .gpus = 1}, true}});
  }

  void flush() {
    for (state.flush(sent); !root.out.empty(); state.flush(sent)) {
      transcript orders;
      orders(driver, root.out);
      for (auto& order : orders.take<troupe::protocol::child_order>(driver))
        state.receive(driver, std::move(order));
    }
  }

  template <class... Records> void from(troupe::link_id node, Records... records) {
    (state.receive(node, std::move(records)), ...);
    flush();
  }

  void lose(troupe::link_id node) {
    state.link_lost(node);
    flush();
  }

  void pass(std::chrono::milliseconds time) {
    state.set_time(now += time);
    state.tick();
    root.tick(now);
    flush();
  }

  void submit(troupe::protocol::task_spec task) {
    from(driver, troupe::protocol::submitted{std::move(task), false});
  }

  static troupe::protocol::task_spec actor_spec(int number) {
    auto made = spec_with(number, {.needs = {}, .node = "a"});
    made.kind = troupe::protocol::task_kind::construct;
    return made;
  }

  static troupe::protocol::task_spec call_spec(int number, int actor, const list& inputs = {}) {
    auto made = spec(number, inputs);
    made.kind = troupe::protocol::task_kind::call;
    made.actor = id(actor);
    return made;
  }

  void spawn(int number) { submit(actor_spec(number)); }

  void call(int number, int actor, int caller, const list& inputs = {}) {
    auto made = call_spec(number, actor, inputs);
    made.parent = id(caller);
    submit(made);
  }

  troupe::protocol::failure driver_failure() {
    return failure_in(*sent.take<troupe::protocol::resolved>(driver).at(0).contents);
  }

  void print(troupe::link_id, troupe::protocol::output&&) override {}
  void node_opened(troupe::link_id) override {}
  void warn(const std::string& text) override { warnings.push_back(text); }
  void tell_head(troupe::link_id head,
                 troupe::protocol::outbox<troupe::protocol::to_head>& news) override {
    sent(head, news);
  }
  void job_stopped(const std::string& why) override { warnings.push_back(why); }

  void tell_supervisors(troupe::protocol::outbox<troupe::protocol::to_supervisors>& news) override {
    news.drain([this](const auto& piece) {
      troupe::protocol::to_supervisors::read(piece.records, [this](const auto& record) {
        if constexpr (requires { root.on(record, now); })
          root.on(record, now);
      });
    });
  }
};

inline troupe::protocol::value_ptr crash() {
  using namespace troupe::protocol;
  return failed_value({.kind = failure_kind::worker_crashed, .text = "crashed"});
}

} // namespace test
