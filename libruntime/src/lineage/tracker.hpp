#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/id_table.hpp"
#include "core/time.hpp"
#include "history/recorder.hpp"
#include "lineage/allocations.hpp"
#include "lineage/gang_board.hpp"
#include "lineage/head_line.hpp"
#include "lineage/inquiries.hpp"
#include "lineage/placement.hpp"
#include "lineage/records.hpp"
#include "protocol/batch.hpp"

namespace troupe::lineage {

/// What the tracker needs done outside itself, besides sending records to nodes.
class effects {
public:
  /// Must lead to `output_printed` on that link.
  virtual void print(link_id node, protocol::output&& text) = 0;
  virtual void node_opened(link_id node) = 0;
  virtual void warn(const std::string& text) = 0;
  /// Their orders come back later, as records from the driver's own node.
  virtual void tell_supervisors(protocol::outbox<protocol::to_supervisors>& news) = 0;
  virtual void tell_head(link_id head, protocol::outbox<protocol::to_head>& news) = 0;
  /// The job is over, and the tracker takes nothing further.
  virtual void job_stopped(const std::string& why) = 0;

protected:
  ~effects() = default;
};

/// A job's home: every unfinished task, live object and actor of the job, and what it takes to make
/// them again. It alone reruns tasks, orders actor calls and frees objects. Does no I/O and reads
/// no clock, though its recorder reads one.
///
/// Give it records and events, then `flush`. Its parts are in tracker_*.cpp.
class tracker {
public:
  struct settings {
    std::vector<protocol::node_description> configured{};
    /// How much it may keep only to rebuild lost objects.
    std::uint64_t lineage_bytes = limits::lineage_bytes;
    std::uint64_t journal_bytes = limits::journal_bytes;
    shelf disk{};
    bool has_head = false;
    /// The bytes of an object, if the driver's own node has them.
    std::function<std::optional<std::string>(object_id)> read_own{};
    history::recorder::settings history{};
  };

  tracker(settings chosen, effects& outside)
      : settings_(std::move(chosen)), nodes_(settings_.configured), outside_(outside) {}

  /// Records from a link that is not, or no longer, a node of the job are dropped here.
  template <class Record> void receive(link_id link, Record&& record) {
    if (stopped_)
      return;
    if constexpr (std::is_same_v<Record, protocol::job_opened>)
      open_node(link, std::move(record.node));
    else if constexpr (std::is_same_v<Record, protocol::job_stopped>)
      stop("the job was stopped by `troupe stop`");
    else if constexpr (protocol::head_to_home::has<Record>)
      from_head(link, std::forward<Record>(record));
    else if (const auto from = nodes_.index_of(link))
      on(*from, std::forward<Record>(record));
    sweep_.needed = true;
  }

  void link_lost(link_id link);
  void set_time(instant now) { now_ = now; }
  /// Call a few times a second.
  void tick();

  /// Follows through on what has happened, then calls `send(link, outbox&)` for each node with
  /// news.
  template <class Send> void flush(Send&& send) {
    propagate();
    if (closing_)
      go_on_closing();
    sweep_if_heavy();
    nodes_.balance();
    for (auto& node : nodes_.all())
      if (!node.out.empty())
        send(node.link, node.out);
    if (!to_supervisors_.empty())
      outside_.tell_supervisors(to_supervisors_);
    flush_to_head();
  }

  /// Dormant ones included.
  const id_table<std::unique_ptr<object_record>>& objects() const { return objects_; }
  /// Call it after `flush`, with the id of an object that the job has, or zero for the driver.
  protocol::standing standing_of(object_id id, const findings& found);

private:
  // Objects.
  void on(node_index from, protocol::hold&& record);
  void on(node_index from, protocol::release&& record);
  void on(node_index from, protocol::watch&& record);
  void on(node_index from, protocol::stored&& record);
  void on(node_index from, protocol::error_read&& record);
  object_record* find(object_id id) const { return objects_.find(id); }
  /// The record, and whether it is new (or was only a placeholder).
  std::pair<object_record&, bool> create(object_id id);
  /// For something that is about to be held or pinned.
  object_record& find_or_lost(object_id id);
  void watch_from(node_index node, object_record& object);
  void pin(object_id id) { ++find_or_lost(id).pins; }
  void unpin(object_id id);
  void note_if_unused(const object_record& object);
  /// `knows` is a node that has settled the object for itself.
  void settle(object_record& object, protocol::value_ptr contents,
              std::optional<node_index> knows = {});
  void propagate();
  void collect(object_id id);
  void erase(object_record& object);
  void report_unread(object_record& object);
  /// Of what the driver itself has submitted.
  void report_unfinished();

  // Copies.
  void on(node_index from, protocol::copied&& record);
  void on(node_index from, protocol::not_copied&& record);
  void on(node_index from, protocol::locate&& record);
  /// The driver's own node is never lost, so what it has needs no lineage.
  bool is_driver(node_index node) { return nodes_[node].link == link_id::self; }
  bool is_safe(const object_record& object);
  void add_copy(node_index node, object_id id, protocol::copy_serial serial);
  /// For a copy that a rerun may have made differently.
  void offer_copy(node_index node, object_id id, protocol::copy_serial serial,
                  std::uint64_t digest);
  void send_location(node_index to, const protocol::locate& asked);
  void answer_late_locates(bool all);
  /// Has the driver fetch a copy.
  void secure(object_record& object);
  /// Whether it exists only on nodes that can be lost, with no way to make it again.
  bool is_exposed(const object_record& object);
  void ask_to_secure(const asker& by, object_id id);
  void end_securing(object_record& object, const protocol::value_ptr& problem);

  // Rebuilding lost objects.
  void want_copy(object_record& lost);
  void remake(object_record& lost);
  void end_rebuild(object_record& object);
  void release_spares();
  void report_slow_rebuilds();
  /// `why` continues a sentence about the loss, unless it is itself the loss of something.
  void give_up(object_record& lost, const protocol::failure& why);
  protocol::value_ptr loss_of(object_id id, const std::string& sequel = {}) const;
  void end_recipe_run(task_record& task, const protocol::value_ptr& outcome, bool first);

  // Keeping and freeing lineage.
  void keep(object_id id);
  void lull(object_record& object);
  void wake(object_record& object);
  void shed_copies(object_record& dormant);
  void sweep_if_heavy();
  void sweep_if_due();
  void sweep();
  struct burden;
  burden trace(object_record& root);

  // Tasks.
  void on(node_index from, protocol::submitted&& record);
  void on(node_index from, protocol::finished&& record);
  void on(node_index from, protocol::interrupted&& record);
  void on(node_index from, protocol::surrendered&& record);
  object_record* task_on(node_index node, task_id id) const;
  task_record& begin_task(object_record& object, std::shared_ptr<task_record> task);
  /// False if the task has failed for an input's error.
  bool await_inputs(object_record& object);
  /// Whether the task must wait for this input. If so, sees that it comes.
  bool lacks(const object_record& dependant, object_record& input);
  void input_settled(task_id dependant, object_record& input);
  void schedule(object_record& object, std::optional<node_index> target = {});
  std::vector<protocol::value_ptr> inputs_of(const task_record& task) const;
  void assign_task(node_index node, object_record& object);
  void take_back(object_record& object);
  void retry(object_record& object, protocol::blame verdict, const protocol::value_ptr& cause);
  void abort(object_record& object, const protocol::failure& cause);
  void fail(object_record& object, protocol::value_ptr cause);
  /// `first` is whether `outcome` has just settled the object.
  void retire_task(object_record& object, const protocol::value_ptr& outcome, bool first);

  // Steps.
  void on(node_index from, protocol::observed&& record);
  /// The running task or actor that has taken a step, and the journal for that step.
  struct step_taker {
    object_record* object = nullptr;
    course* progress = nullptr;
    std::shared_ptr<journal> steps{};
  };
  step_taker take_step(object_id parent, std::uint64_t step);
  void end_step(const step_taker& taker);
  std::optional<journal::entry> recall_step(const step_taker& taker, std::uint64_t step,
                                            std::uint64_t digest, const std::string& otherwise);
  /// The result of a child that must not run now, or null.
  protocol::value_ptr enrol_child(const step_taker& taker, object_record& child,
                                  const protocol::submitted& record);
  void recall(const asker& by, const protocol::query& question);
  void recall_mishap(const asker& by, const protocol::query& question);
  void hand_to_journal(object_record& child);
  /// Pins the children that follow step `after`, and `others`, in place of the course's pins.
  void pin_for_rerun(course& progress, object_id parent, std::uint64_t after,
                     std::vector<object_id> others = {});
  void unpin_all(course& progress);
  void diverged(const step_taker& taker, const std::string& how);

  // Actors' calls.
  void on(node_index from, protocol::call_aborted&& record);
  void order_call(object_record& call);
  void admit(actor_record& actor, task_record& call);
  void send_calls(actor_record& actor);
  void release_calls(actor_id id, object_id caller);
  void call_ended(const task_record& call);
  /// Gives the call that was under way, if it is unfinished.
  object_record* take_back_calls(actor_record& actor, const protocol::actor_ended& news);
  void fail_calls(object_record& object);

  // Actors' lives.
  void on(node_index from, protocol::actor_ended&& record);
  void on(node_index from, protocol::exiting&& record);
  /// Null unless that node has the actor's present incarnation.
  object_record* actor_on(node_index node, actor_id id) const;
  void create_actor(object_record& object);
  void warn_if_unrecoverable(const protocol::task_spec& constructor);
  void place_actor(object_record& object, node_index node);
  void unplace_actor(actor_record& actor);
  void end_reservation(actor_record& actor);
  /// Whether anybody waits for an actor that is restarting.
  bool is_awaited(const object_record& object) const;
  void constructed(object_record& object, protocol::value_ptr result);
  void serve(object_record& object);
  enum class parting : std::uint8_t {
    /// Its destructor may take as long as it likes.
    calm,
    hurried,
    /// Hurried, and its destructor has no effect.
    muted,
    /// Its method may finish, and it is saved. Then as `muted`.
    moving,
  };
  /// Ends the present incarnation, at once if no node has it.
  void leave(object_record& object, parting manner);
  /// Adds what only the home knows to a node's news.
  void spell_out(object_record& object, protocol::actor_ended& news);
  void incarnation_ended(object_record& object, protocol::actor_ended news);
  bool end_if_final(object_record& object, const protocol::actor_ended& news,
                    const object_record* call);
  protocol::exit_kind lose_state(actor_record& actor, const protocol::actor_ended& news,
                                 object_record* call);
  protocol::exit_kind judge(object_record& object, const protocol::actor_ended& news,
                            object_record* call, bool was_idle);
  void end_actor(object_record& object, const protocol::value_ptr& death, protocol::exit_kind how,
                 bool excused = false);
  /// Adds the actor's name to a cause that has no subject.
  static protocol::failure about(const actor_record& actor, protocol::failure cause);

  // Actors' logs.
  void on(node_index from, protocol::checkpointed&& record);
  void open_log(actor_record& actor);
  /// Replaces the result of a call that has gone astray.
  void log_call(node_index from, object_record& call, protocol::finished& record);
  void add_need(call_log& log, object_id id);
  void add_product(object_record& actor, object_record& product, call_log::number segment);
  /// Null unless it still depends on its actor's log.
  object_record* find_product(object_id id) const;
  void trim_log(actor_record& actor);
  void pin_log(actor_record& actor, call_log::number from);

  // Restarts and replay.
  void on(node_index from, protocol::replayed&& record);
  void on(node_index from, protocol::crowded_out&& record);
  void restart_actor(object_record& object);
  void start_incarnation(object_record& object);
  void assign_constructor(node_index node, object_record& object);
  void feed_replay(object_record& object);
  /// Ends an incarnation that can no longer be trusted, and unless that is an errand, the actor.
  void abandon_run(object_record& object, const protocol::failure& cause);
  /// False if there is nothing further back to start from.
  bool fall_back(actor_record& actor, const protocol::failure& cause);
  void want_product(object_record& product);
  bool start_errand(object_record& object);
  void errand_ended(actor_record& actor, const protocol::actor_ended& news, bool asked);
  void owe_products(actor_record& actor);
  /// Gives up on the owed products that were made by step `until`.
  void write_off(actor_record& actor, std::uint64_t until, const protocol::failure& why);

  // Supervisors.
  void on(node_index from, protocol::child_order&& record);
  void on(node_index from, protocol::stop_ordered&& record);
  void on(node_index from, protocol::supervisor_ended&& record);
  void create_supervisor(object_record& object);
  void stop_supervisor(object_record& call, supervisor_record& supervisor);
  /// False if the actor has ended, as its supervisor had.
  bool join_supervisor(object_record& object);
  void report_exit(actor_record& actor, protocol::exit_kind how, const protocol::failure& cause,
                   bool excused);
  void end_if_drained(object_record& object);

  // Nodes.
  void on(node_index from, protocol::node_load&& record);
  void on(node_index from, protocol::output&& record);
  void open_node(link_id link, protocol::node_description about);
  void place_unplaced();
  void expire_unplaced();
  void stop(const std::string& why);

  // Drains.
  void on(node_index from, protocol::draining&& record);
  /// Gives a draining node the work that fits nowhere else, as its own may be waiting for that.
  void unblock(node_index node);
  void hand_over(node_index node);
  void move_actors(const std::vector<object_record*>& actors, protocol::drain_report& left);
  void move_copies(node_index node, const std::vector<object_record*>& objects,
                   protocol::drain_report& left);

  // Allocations and gangs.
  void on(node_index from, protocol::node_usage&& record);
  void on(node_index from, protocol::share_news&& record);
  void from_head(link_id link, protocol::slots_answer&& record);
  /// False if none was ready to settle.
  bool settle_allocations();
  void end_allocation(object_id id);
  protocol::gang_news tell_board(object_id gang, protocol::gang_note note);

  // Requests to detached actors.
  void from_head(link_id link, protocol::head_reached&& record);
  void from_head(link_id link, protocol::directory&& record);
  void from_head(link_id link, protocol::answered&& record);
  void from_head(link_id link, protocol::head_echoed&& record);
  void flush_to_head();
  void head_lost();
  bool can_detach();
  void order_request(object_record& call);
  void release_requests(actor_id id, object_id caller);
  void send_request(object_record& call);
  void expire_requests();
  /// Runs `action` once the head has stored all that was sent so far, or has fallen silent.
  void after_echo(bool farewell, std::function<void()> action);
  void answer_echoes_if_silent();
  void find_detached(const asker& by, std::string name);

  // Keeping a detached actor.
  void from_head(link_id link, protocol::adopt&& record);
  void from_head(link_id link, protocol::delivered&& record);
  void on(node_index from, protocol::save_follows&& record);
  std::shared_ptr<task_record> make_kept_task(std::uint64_t position,
                                              protocol::portable_call&& call, function_id function);
  bool is_kept(actor_id id) const { return kept_ && id == kept_->id_of(0); }
  void kept_call_ended(object_record& call);
  void kept_actor_saved(const actor_record& actor, const protocol::checkpointed& record);
  void kept_actor_ended(const actor_record& actor);
  void end_keeping(protocol::sequel then, const protocol::failure& cause);
  void report_progress();

  // Questions and reports.
  void on(node_index from, protocol::query&& record);
  void on(node_index from, protocol::event_logged&& record);
  void on(node_index from, protocol::start_steps&& record);
  void on(node_index from, protocol::overdue&& record);
  void on(node_index from, protocol::explanation&& record);
  void reply_with_bytes(const asker& to, std::string payload);
  template <class Payload> void reply(const asker& to, const Payload& payload) {
    reply_with_bytes(to, codec::encode(payload));
  }
  void cancel(const asker& by, task_id id);
  void answer_cancellers(task_record& task, bool cancelled);
  bool reconstruct(object_id id);
  bool stalled();
  void explain_wait(object_id awaited);
  void report_wait(object_id awaited, const object_record& root, const std::string& reason);
  /// Keeps a flood of one trouble from burying the log.
  void warn_sparingly(const std::string& text);

  // Inquiries.
  void on(node_index from, protocol::inquiry&& record);
  void on(node_index from, protocol::node_activity&& record);
  void on(node_index from, protocol::client_activity&& record);
  void on(node_index from, protocol::workers_killed&& record);
  void survey_nodes(std::function<void(const findings&)> then);
  void end_surveys();
  void kill_workers(const asker& by, object_id id);
  void order_kills(const asker& by, object_id id, bool dismisses = false);
  void end_kills();

  // The job's end.
  void close(const asker& by);
  /// Has the next actors outlive a call that a destructor makes.
  void await_at_close(const protocol::task_spec& spec);
  void go_on_closing();
  void end_wave();
  void end_with_job(object_record& object);
  void finish_closing(const asker& by);

  // Standings.
  /// What an unfinished task waits for, as far as the home knows. It has no `state` if the task is
  /// with a node or a detached actor.
  protocol::standing hindrance_of(const object_record& object);
  protocol::standing standing_of_task(const object_record& object, const findings& found);
  protocol::standing standing_of_actor(const actor_record& actor);
  protocol::standing standing_of_value(const object_record& object);
  /// Zero if nothing unfinished or alive has that name.
  object_id find_named(const std::string& name, const findings& found) const;
  protocol::account account_of(const protocol::inquiry& about, const findings& found);

  // History.
  void on(node_index from, protocol::log_line&& record);
  void warn(const std::string& text);
  void record_run(node_index from, const task_record& task, const protocol::finished& record);
  void record_interruption(const task_record& task, protocol::blame verdict,
                           const protocol::value_ptr& cause);
  void record_serving(actor_record& actor);
  void record_ending(const actor_record& actor, const protocol::actor_ended& news);
  void record_checkpoint(const protocol::checkpointed& record);
  /// At its start, and at its end.
  void record_rebuild(const object_record& object);

  settings settings_;
  placement nodes_;
  effects& outside_;
  instant now_{};
  history::recorder history_{settings_.history};
  id_table<std::unique_ptr<object_record>> objects_;
  std::map<std::string, actor_id> names_;
  std::map<actor_id, supervisor_record> supervisors_;
  protocol::outbox<protocol::to_supervisors> to_supervisors_;
  /// The actors that have a log.
  std::uint64_t logs_ = 0;
  std::uint64_t actors_made_ = 0;
  bool stopped_ = false;
  std::optional<job_closing> closing_;
  std::vector<protocol::start_step> start_steps_;

  head_line head_;
  /// For each detached actor and caller: a request that lacks an input, and those behind it.
  std::map<std::pair<actor_id, object_id>, std::deque<task_id>> held_requests_;
  std::optional<protocol::directory> directory_;
  std::map<std::uint64_t, std::function<void()>> echoes_;
  std::uint64_t last_echo_ = 0;
  std::unique_ptr<kept_actor> kept_;

  allocations allocations_{nodes_, head_, now_};
  std::map<object_id, gang_board> gangs_;

  std::map<std::string, std::vector<protocol::event_logged>> events_;
  std::map<std::uint64_t, survey_round> surveys_;
  std::map<std::uint64_t, kill_round> kills_;
  std::uint64_t last_round_ = 0;
  std::vector<task_id> unplaced_;
  std::shared_ptr<const protocol::task_settings> last_actor_settings_;
  std::set<std::string> unknown_nodes_;
  struct departure {
    std::string name;
    bool drained;
  };
  std::vector<departure> lost_nodes_;

  struct late_locate {
    link_id node;
    protocol::locate asked;
    instant due;
  };
  std::vector<late_locate> late_locates_;
  std::map<object_id, std::vector<asker>> securers_;

  /// Rebuilt objects that stay pinned for a while, as the next rebuild often needs the same inputs.
  std::deque<std::pair<object_id, instant>> spares_;
  std::uint64_t spare_bytes_ = 0;
  /// Lost objects that readers wait for, and since when.
  std::deque<std::pair<object_id, instant>> sought_;

  struct {
    std::uint32_t number = 0;
    bool needed = false;
    instant last{};
    std::uint64_t dormant = 0;
    /// The bytes that the last one left dormant, and those that have become so since.
    std::uint64_t old_bytes = 0;
    std::uint64_t new_bytes = 0;
  } sweep_;

  // Work lists, so that a long chain costs no stack.
  std::vector<object_id> newly_settled_;
  std::vector<std::pair<actor_id, object_id>> unblocked_callers_;
  std::vector<object_id> to_remake_;
  std::vector<object_id> maybe_unused_;

  /// Each message is logged once, however many refs hold it.
  std::set<std::string> unread_errors_;
  std::set<std::string> unrecoverable_types_;
  bool warned_of_detaching_ = false;
  instant warnings_since_{};
  int warnings_ = 0;
};

} // namespace troupe::lineage
