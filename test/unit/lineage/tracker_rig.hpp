#pragma once

#include <deque>

#include "lineage/tracker.hpp"
#include "supervision/root.hpp"
#include "unit/lineage/layer_rig.hpp"

namespace test {

/// A tracker with a driver's node and two others, its root supervisor, and a disk for its journals.
struct tracker_rig : lineage_effects {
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
  troupe::instant now{};

  tracker_rig() {
    using troupe::protocol::job_opened;
    from(driver, job_opened{{"driver", "", {}, false}});
    from(a, job_opened{{"a", "a:1", {.cpus = 1}, true}});
    from(b, job_opened{{"b", "b:1", {.cpus = 1, .gpus = 1}, true}});
  }

  const auto& objects() const { return state.state().objects.all(); }

  void flush() {
    for (state.flush(sent); !root.out.empty(); state.flush(sent)) {
      transcript orders;
      orders(driver, root.out);
      for (auto& order : orders.take<troupe::protocol::child_order>(driver))
        state.receive(driver, std::move(order));
    }
  }

  template <class... Records> void from(troupe::link_id node, const Records&... records) {
    (state.receive(node, Records(records)), ...);
    flush();
  }

  void lose(troupe::link_id node) {
    state.link_lost(node);
    flush();
  }

  void pass(std::chrono::milliseconds time) {
    state.set_time(now += time, 0);
    state.tick();
    root.tick(now);
    flush();
  }

  void submit(troupe::protocol::task_spec task) {
    from(driver, troupe::protocol::submitted{std::move(task), false});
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

  void tell_supervisors(troupe::protocol::outbox<troupe::protocol::to_supervisors>& news) override {
    news.drain([this](const auto& piece) {
      troupe::protocol::to_supervisors::read(piece.records, [this](const auto& record) {
        if constexpr (requires { root.on(record, now); })
          root.on(record, now);
      });
    });
  }
};

} // namespace test
