#pragma once

#include "core/route.hpp"
#include "lineage/client_questions.hpp"

namespace troupe::lineage {

/// The records that count only if they come from the node that has the actor's present incarnation.
using incarnation_news =
    protocol::channel<protocol::actor_ended, protocol::exiting, protocol::replayed,
                      protocol::checkpointed, protocol::save_follows, protocol::slow_saves,
                      protocol::absorbed_steps>;

/// A job's lineage tracker: every unfinished task, live object and actor of the job, and what it
/// takes to make them again. It alone reruns tasks, orders actor calls and frees objects. This
/// class only routes records to the parts that own the state, and sees nodes come and go. Does no
/// I/O and reads no clock, though its recorder reads one.
///
/// Give it records and events, then `flush`.
class tracker {
public:
  tracker(tracker_settings chosen, effects& outside) : job_(std::move(chosen), outside) {}

  /// Records from a link that is not, or no longer, a node of the job are dropped here.
  template <class Record> void receive(link_id link, Record&& record) {
    if (job_.stopped)
      return;
    if constexpr (requires { on_link(link, std::forward<Record>(record)); })
      on_link(link, std::forward<Record>(record));
    else if constexpr (protocol::to_caller::has<Record>)
      job_.requests.on(link, std::forward<Record>(record));
    else if constexpr (protocol::to_host::has<Record>)
      job_.host.on(link, std::forward<Record>(record));
    else if (const auto from = job_.nodes.index_of(link))
      route_record(*from, std::forward<Record>(record), job_.work, job_.copies, job_.rounds,
                   job_.deadlocks, job_.builtins.logs, job_.progress, questions_, *this);
    job_.garbage.note_change();
  }

  void link_lost(link_id link);
  void set_time(instant now, protocol::wall_time wall) {
    job_.now = now;
    job_.wall = wall;
  }
  static constexpr std::chrono::milliseconds tick_period{100};
  void tick();
  /// How soon `flush` is wanted for a timer's sake, or zero if the ticks will do.
  std::chrono::milliseconds alarm_period() const;

  /// Follows through on what has happened, then calls `send(link, outbox&)` for each node with
  /// news.
  template <class Send> void flush(Send&& send) {
    follow_through();
    // A `main` that has gone another way must not be given what the first run was.
    if (job_.stopped && job_.record)
      return;
    for (auto& node : job_.nodes.all())
      if (!node.out.empty())
        send(node.link, node.out);
    if (!job_.actors.supervisors.out.empty())
      job_.outside.tell_supervisors(job_.actors.supervisors.out);
    if (const auto link = job_.head.link(); link && !job_.head.out.empty())
      job_.outside.tell_head(*link, job_.head.out);
    job_.host.flush();
    job_.requests.flush();
  }

  const job_state& state() const { return job_; }

  // The rest are the records that no one part takes. First those about objects.
  void on(node_index from, protocol::hold&& record) {
    job_.objects.find_or_lost(record.id).holders.insert(from);
  }
  void on(node_index from, protocol::release&& record) {
    if (auto* object = job_.objects.find(record.id))
      job_.objects.release(from, *object);
  }
  void on(node_index from, protocol::watch&& record) {
    job_.objects.watch(from, job_.objects.find_or_lost(record.id));
  }
  void on(node_index, protocol::error_read&& record) {
    if (auto* object = job_.objects.find(record.id))
      object->unread = false;
  }
  void on(node_index, protocol::read_by_main&& record) { job_.steps.note_read_by_main(record.id); }
  void on(node_index from, protocol::copied&& record) {
    job_.copies.add(from, record.id, record.serial);
  }

  // Steps.
  void on(node_index from, protocol::submitted&& record);
  void on(node_index from, protocol::direct_call&& record);
  void on(node_index from, protocol::stored&& record);
  void on(node_index, protocol::observed&& record) { job_.actors.on(std::move(record)); }

  // Actors and supervisors.
  void on(node_index from, protocol::absorbed_calls&& record) { job_.history.ran(record, from); }
  template <class Record>
  requires incarnation_news::has<Record>
  void on(node_index from, Record&& record) {
    if (auto* object = job_.objects.actor_on(from, record.id))
      on_actor(*object, std::forward<Record>(record));
  }
  void on(node_index, protocol::call_aborted&& record) { job_.actors.calls.on(record); }
  void on(node_index, protocol::child_order&& record) { job_.actors.on(std::move(record)); }
  void on(node_index, protocol::stop_ordered&& record);
  void on(node_index, protocol::supervisor_ended&& record) {
    job_.actors.supervisors.on(std::move(record));
  }

  // Nodes.
  void on(node_index from, protocol::node_load&& load) { job_.nodes[from].load = std::move(load); }
  void on(node_index from, protocol::node_usage&& use) { job_.nodes[from].usage = std::move(use); }
  void on(node_index from, protocol::share_news&& record) { job_.slots.on(from, record); }
  void on(node_index from, protocol::draining&& record);
  void on(node_index from, protocol::impaired&& record);
  void on(node_index from, protocol::output&& record);
  void on(node_index from, protocol::log_line&& record) {
    job_.history.logged(job_.nodes.name_of(from), record.severity, record.text);
  }

  // Waits.
  void on(node_index from, protocol::inquiry&& record);
  void on(node_index, protocol::overdue&& record);
  void on(node_index, protocol::explanation&& record);

private:
  void on_link(link_id link, protocol::job_opened&& record);
  void on_link(link_id, protocol::job_stopped&&) {
    job_.stop("the job was stopped by `troupe stop`");
  }
  void on_link(link_id, protocol::record_stored&& record) {
    record.problem.empty() ? job_.record.value().committed() : job_.stop(record.problem);
  }
  void on_link(link_id link, protocol::slots_answer&& record);
  void on_link(link_id link, protocol::head_reached&&);
  void on_link(link_id, protocol::break_deadlock&& record) { job_.deadlocks.on(record); }

  void on_actor(object_record& object, protocol::slow_saves&& record) {
    job_.actors.warn_of(*object.actor, record);
  }
  void on_actor(object_record& object, protocol::actor_ended&& record) {
    job_.actors.lives.ended(object, std::move(record));
  }
  void on_actor(object_record& object, protocol::checkpointed&& record) {
    job_.actors.checkpointed(*object.actor, record);
  }
  void on_actor(object_record&, protocol::absorbed_steps&& record) { job_.steps.record(record); }
  void on_actor(object_record& object, protocol::exiting&&);
  void on_actor(object_record& object, protocol::replayed&&) { job_.actors.lives.replayed(object); }
  void on_actor(object_record& object, protocol::save_follows&&) {
    job_.durable.save_follows(object.id);
  }

  /// `parent` may be null, if it has yet to be looked up.
  ancestry ancestry_of(const protocol::task_spec& child, object_record* parent) const;
  /// Gives a child the result that its parent's journal has.
  void settle_from(journal::entry&& known, object_record& object, protocol::task_spec&& spec);
  /// For a child that has just been submitted, and that no node has.
  void start(object_record& object);
  void follow_through();

  job_state job_;
  client_questions questions_{job_};
};

} // namespace troupe::lineage
