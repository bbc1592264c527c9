#pragma once

#include "lineage/cluster/job_context.hpp"
#include "lineage/records/object_record.hpp"
#include "unit/transcript.hpp"

namespace test {

constexpr troupe::link_id driver = troupe::link_id::self;
constexpr troupe::link_id a{1};
constexpr troupe::link_id b{2};

inline troupe::protocol::task_spec actor_spec(int number) {
  auto made = spec_with(number, {.needs = {}, .node = "a"});
  made.kind = troupe::protocol::task_kind::construct;
  return made;
}

inline troupe::protocol::task_spec call_spec(int number, int actor, const list& inputs = {}) {
  auto made = spec(number, inputs);
  made.kind = troupe::protocol::task_kind::call;
  made.actor = id(actor);
  return made;
}

inline troupe::protocol::value_ptr crash() {
  using namespace troupe::protocol;
  return failed_value({.kind = failure_kind::worker_crashed, .text = "crashed"});
}

struct lineage_effects : troupe::lineage::effects {
  transcript sent;
  std::vector<std::string> warnings;

  void print(troupe::link_id, troupe::protocol::output&&) override {}
  void node_opened(troupe::link_id) override {}
  void warn(const std::string& text) override { warnings.push_back(text); }
  void tell_head(troupe::link_id head,
                 troupe::protocol::outbox<troupe::protocol::to_head>& news) override {
    sent(head, news);
  }
  void tell_registry(troupe::link_id head,
                     troupe::protocol::outbox<troupe::protocol::to_registry>& news) override {
    sent(head, news);
  }
  void tell_owner(troupe::link_id node,
                  troupe::protocol::outbox<troupe::protocol::to_owner>& news) override {
    sent(node, news);
  }
  void open_own_state() override {}
  void job_stopped(const std::string& why) override { warnings.push_back(why); }

  void tell_supervisors(troupe::protocol::outbox<troupe::protocol::to_supervisors>&) override {}
};

/// One layer of the tracker with those below it, and none above. Its nodes are the driver's, a and
/// b, whose indices are their links' numbers.
template <class Layer> struct layer_rig : lineage_effects {
  static constexpr troupe::lineage::node_index on_driver = 0, on_a = 1, on_b = 2;

  Layer job{{.has_head = true}, *this};

  layer_rig() {
    job.nodes.add(driver, {"driver", "", {}, false});
    job.nodes.add(a, {"a", "a:1", {.cpus = 1}});
    job.nodes.add(b, {"b", "b:1", {.cpus = 1, .gpus = 1}});
  }

  /// What that node has been sent of one type, since that was last asked for.
  template <class Record> std::vector<Record> told(troupe::link_id node) {
    sent(node, job.nodes[job.nodes.index_of(node).value()].out);
    return sent.take<Record>(node);
  }

  /// An object that the driver holds.
  troupe::lineage::object_record& held(int number, troupe::protocol::value_ptr contents = {}) {
    auto& object = job.objects.create(id(number)).first;
    object.holders.insert(on_driver);
    if (contents)
      job.objects.settle(object, std::move(contents));
    return object;
  }

  /// One that has only a copy on node a.
  troupe::lineage::object_record& stored_on_a(int number) {
    auto& object = held(number, in_store(100));
    job.copies.add(on_a, object.id, 1);
    return object;
  }

  troupe::lineage::object_record& begin(troupe::protocol::task_spec work) {
    auto& object = held(static_cast<int>(work.id.low));
    const auto task = std::make_shared<troupe::lineage::task_record>();
    task->spec = std::move(work);
    job.tasks.begin(object, task);
    return object;
  }

  /// An actor that has been constructed on node a.
  troupe::lineage::object_record& serving(int number) {
    auto& object = begin(actor_spec(number));
    job.actors.create(object);
    job.actors.lives.constructed(object, carried());
    told<troupe::protocol::assign>(a);
    return object;
  }
};

inline std::string error_of(const troupe::lineage::object_record& object) {
  return describe(failure_in(*object.obstacle()));
}

} // namespace test
