/// Every record that travels in a batch. A job is a star: each client (the driver, or a worker)
/// talks to its node's scheduler, and each scheduler to the job's tracker. Every link keeps its
/// order, which is all that makes reference counting safe: a ref is only ever learned from
/// something that is still held, so its `hold` reaches the tracker before that thing's `release`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <troupe/context.hpp>

#include "core/process.hpp"
#include "protocol/task.hpp"

namespace troupe::protocol {

/// Where an object's bytes start in a node's store. The top bit marks the spill file.
using block_address = std::uint64_t;

/// Numbers a node's reports of copies, so that a stale `drop` cannot remove a newer copy.
using copy_serial = std::uint64_t;

struct node_description {
  std::string name{};
  /// Empty for the node inside a driver, which never listens.
  std::string address{};
  resources total{};
  bool runs_work = true;
  /// While it drains: the number of that drain. Otherwise zero.
  std::uint32_t drain = 0;
  std::optional<int> max_slots{};
};

// From a client to its scheduler, and passed on to the tracker.

struct hold {
  object_id id;
};
struct release {
  object_id id;
};
/// The task is an orphan. Its submitter is to hold it no longer for the backlog's sake.
struct orphaned {
  object_id id;
};
/// Asks for `resolved`. Submitting a task holds and watches its result.
struct watch {
  object_id id;
};
/// Someone has seen this object's error, so it need not be logged.
struct error_read {
  object_id id;
};
/// The `main` of a resumable job has been given its value, and so needs that when it runs again.
struct read_by_main {
  object_id id;
};
/// A wait for this object has lasted long enough to explain.
struct overdue {
  object_id id;
};

/// A task or call has waited a while with no deadline. It goes on once `needed` of these are ready.
struct long_wait {
  task_id id;
  int attempt;
  std::vector<object_id> awaits;
  std::uint64_t needed;
};

/// An answer that could have been another, as that of `wait`. A rerun is told it again.
struct observed {
  object_id parent;
  std::uint64_t step;
  /// Of the question.
  std::uint64_t digest;
  std::string answer;
};

enum class blame : std::uint8_t {
  /// Someone else's crash took it down.
  bystander,
  /// It was running when the process died without a culprit.
  suspect,
  culprit,
};

enum class ending : std::uint8_t {
  /// By a `stop` call.
  stopped,
  /// By `exit_actor()`.
  exited,
  /// By `retire_actor`.
  retired,
  crashed,
  node_lost,
  /// Its constructor threw, or its replay went another way.
  failed,
  /// Its checkpoint could not be read.
  unrestorable,
  /// It cannot start, and would do no better another time.
  unable,
  /// Its node could not restore it, or its rerun lacked room for an object that the first run had.
  hindered,
};

/// One incarnation of an actor is over. The node drops its calls until the tracker starts the next.
struct actor_ended {
  actor_id id;
  ending how;
  /// The tracker adds the actor's name.
  failure cause;
  blame verdict = blame::bystander;
  /// The call or constructor that it started last, and whether that was still under way.
  task_id last_call{};
  bool in_call = false;
  /// That had returned, and the actor was being saved.
  bool in_save = false;
  /// That was a `direct_call`, which the tracker may never have heard of.
  bool last_was_direct = false;
};

/// An actor's state as of the call whose `done` this follows. The two are in one batch.
struct checkpointed {
  actor_id id;
  /// Null if the save failed.
  value_ptr state;
  /// Set if the state is stored, in which case the driver has a copy already.
  object_id object{};
  std::string problem{};
  /// Set if it follows calls or steps that were absorbed: the last step that the actor had taken.
  std::optional<std::uint64_t> last_step{};
};

/// A direct call, or the whole life of an actor, of which the tracker has had no other record.
struct absorbed_step {
  std::uint64_t step;
  std::uint64_t digest;
  value_ptr result;
};

/// Those of the call that an actor is in.
struct absorbed_steps {
  actor_id id;
  std::uint64_t last_step;
  std::vector<absorbed_step> steps;
};

/// Saves that its calls make necessary take most of an actor's time.
struct slow_saves {
  actor_id id;
  function_id method;
  /// Continues a sentence about the method.
  std::string cause;
};

/// What a call was told when it asked the time.
struct clock_reading {
  /// Tells the code that asked from other code, such as a memory allocator.
  std::uint32_t site;
  std::int64_t seconds;
  std::int64_t fraction;
};

/// What watching a call has found, if anything.
struct findings {
  /// It must not be replayed, so a checkpoint follows.
  bool unrepeatable = false;
  std::vector<clock_reading> readings{};
  /// An object that the driver has a copy of, with the same bytes as the call's stored result.
  object_id replica{};
};
using findings_ptr = std::shared_ptr<const findings>;

/// The next `done` of a durable actor counts only together with a checkpoint, or with its end.
struct save_follows {
  actor_id id;
};

/// An actor has called `exit_actor()`, and its destructor is about to run.
struct exiting {
  actor_id id;
};

/// An actor has come to a `resume`, and all calls before it gave their first results.
struct replayed {
  actor_id id;
};

/// Goes with work that has run before, or whose actor has.
struct rerun {
  /// Its steps follow this one.
  std::uint64_t first_step = 0;
  /// The tracker may know the steps up to this one.
  std::uint64_t recorded = 0;
  /// For a call that is replayed: what it gave. Otherwise zero.
  std::uint64_t digest = 0;
  /// For a call that is replayed, or a task that has finished before: its stored result is wanted.
  bool keep_result = false;
  /// For a constructor: its one input is a checkpoint, to load instead.
  bool restores = false;
  /// It is a rebuild, or the return of an actor that has had its GPUs and custom resources before.
  /// So it may use those that the node keeps for the job's restarting actors.
  bool entitled = false;
  /// For a constructor: no checkpoint is to be taken.
  bool unsaveable = false;
  /// For a task or constructor: an earlier run got to its end.
  bool finished_before = false;
  /// For a `resume`, or the stop of an actor that is retired: a checkpoint is to be taken.
  bool saves = false;
  /// For a call that is replayed.
  std::vector<clock_reading> readings{};
};

/// A `digest` that any result matches.
constexpr std::uint64_t any_result = UINT64_MAX;

using rerun_ptr = std::shared_ptr<const rerun>;

/// The worker's answer to `abort_task` for an actor call.
struct call_aborted {
  task_id id;
  bool before_start;
};

struct event_logged {
  std::string key;
  std::int64_t time_ns;
  std::string value;
};

struct stream_element {
  object_id stream;
  std::uint64_t position;
  std::string bytes;
  std::vector<object_id> contains;
};

/// How far a task or call says that it is.
struct task_progress {
  task_id id;
  std::uint64_t done;
  std::uint64_t total;
};

/// A call that each worker makes before it takes work.
struct start_step {
  function_id function;
  /// As those of a task whose arguments are stored.
  std::vector<object_id> inputs;
};

/// The driver sends it ahead of its first task.
struct start_steps {
  std::vector<start_step> steps;
};

// From a client to its scheduler. Those with an `answer` travel in a `question`.

enum class route : std::uint8_t {
  /// The submitting worker has queued it for itself, or hosts that actor.
  local,
  /// The scheduler chooses.
  any,
  /// It is for a durable actor, and may start only once the tracker has had that stored.
  held,
  /// It may repeat a task from an earlier attempt of its parent, which only the tracker can tell.
  tracker,
};

struct submit {
  task_spec spec;
  route by;
};

/// In place of a `submit`: an actor has put this call straight into the mailbox of another in its
/// worker, or into its own, and it is unfinished.
struct direct_call {
  task_spec spec;
  /// The call before it in that mailbox, which may have finished.
  task_id behind;
};

/// A step of code that may be rerun, and the hash of what it put or asked there.
struct provenance {
  object_id parent{};
  std::uint64_t step = 0;
  std::uint64_t digest = 0;
};

struct put {
  object_id id;
  value_ptr contents;
  block_address block;
  provenance origin;
};

/// When and where a worker ran something. All zeros if none did.
struct timing {
  /// Since 1970.
  std::int64_t start_ns = 0;
  std::uint64_t length_ns = 0;
  std::uint32_t thread = 0;
};

struct done {
  task_id id;
  value_ptr result;
  block_address block;
  /// Of the result, for a call that may be replayed. Zero if its method did not run.
  std::uint64_t digest = 0;
  timing took{};
  findings_ptr found{};
};

/// That task has put its result into its slot. It stands in for the task's `done`, and a worker
/// that has read the slot sends it too, ahead of all that it does with the value.
struct posted {
  task_id id;
};

struct call_span {
  task_id id;
  task_kind kind;
  function_id function;
  actor_id actor;
  timing took;
};

struct call_tally {
  function_id function = no_function;
  task_kind kind = task_kind::call;
  std::uint64_t count = 0;
  std::uint64_t busy_ns = 0;
};

/// For the job's history: the first of the calls that a commit has absorbed, and sums of the rest.
struct absorbed_calls {
  std::vector<call_span> spans{};
  std::vector<call_tally> others{};
};

/// A replayed call has made its stored result again, or has failed to store it.
struct reproduced {
  object_id id;
  value_ptr contents;
  block_address block;
};

/// A blocked task is waiting for this one.
struct urge {
  task_id id;
};

struct block_grant {
  block_address block = 0;
  value_ptr failed{};
  bool elsewhere = false;
  /// It differs from the size that was asked for if a rerun has replaced the value.
  std::uint64_t size = 0;
  /// It has `failed` here, and might not on another node.
  bool only_here = false;
};

/// Asks for a block to write into.
struct allocate {
  using answer = block_grant;
  std::uint64_t size;
  bool on_disk;
};

/// Asks for blocks of memory, for results to come. It may get fewer.
struct allocate_spares {
  using answer = std::vector<block_address>;
  std::uint64_t size;
  std::uint64_t count;
};

/// Asks for a stored object's block.
struct map_object {
  using answer = block_grant;
  object_id id;
  std::uint64_t size;
  std::uint64_t digest;
  /// Otherwise an object that is not here is answered with `elsewhere`.
  bool fetch;
};

/// The node could not store an object for that task or actor. It answers only if the work is to get
/// that error, and otherwise ends the worker so that the work runs elsewhere.
struct no_room {
  using answer = bool;
  object_id id;
  std::uint64_t size;
  std::string cause;
};

/// Gives up one granted block.
struct unpin {
  block_address block;
};

/// Tasks that a worker hands back without having started them.
struct returned {
  std::vector<task_id> ids;
  bool answers_recall;
};

/// A worker with this many tasks blocked hands its queue back, and is sent one task at a time.
constexpr std::uint32_t most_blocked_with_a_queue = 64;

/// Ends each of a worker's batches.
struct worker_status {
  std::uint32_t running = 0;
  std::uint32_t blocked = 0;
  std::uint32_t queued = 0;
  /// The queued tasks that could run elsewhere.
  std::uint32_t spare = 0;
  /// How many `run_task` records have arrived.
  std::uint64_t received = 0;
  /// A running mean of task times. Zero until one has finished.
  std::uint64_t task_ns = 0;
  /// It has got through its start.
  bool takes_work = false;
  /// The worker gathers what it has to say until `ack`.
  bool wants_ack = false;
  /// The coroutines that could go on, and wait for their turn.
  std::uint32_t woken = 0;
  /// The tasks that have had their `done` for being cancelled, and are still running.
  std::uint32_t overstaying = 0;
};

struct retiring {};

struct log_line {
  level severity;
  std::string text;
};

// From the tracker to a scheduler, and passed on to a client.

struct resolved {
  object_id id;
  value_ptr contents;
};

struct answer {
  link_id client;
  std::uint64_t token;
  std::string payload;
};

/// Whoever has the task decides between its result and `cause`, so that a ref takes one value.
struct abort_task {
  task_id id;
  actor_id actor;
  failure cause;
};

/// Ends an actor's incarnation without running its queued calls. A method that is waiting is cut
/// short, and one that computes has a second before its process is killed.
struct retire_actor {
  actor_id id;
  /// Its destructor has run before, so whatever that submits is dropped.
  bool muted = false;
  /// Its destructor has only a few seconds.
  bool hurried = false;
  /// Its method may finish, and it is then saved, so that it can go on elsewhere with no replay.
  bool moves = false;
};

// From a scheduler to a client.

/// How a call has come to its actor's mailbox.
enum class delivery : std::uint8_t {
  /// From the tracker. No `direct_call` may follow it.
  closing,
  /// From the tracker, which has no other call waiting. A `direct_call` may follow.
  opening,
  direct,
};

/// The tracker has a call that it cannot send yet, and which no further `direct_call` may overtake.
struct close_mailbox {
  actor_id id;
};

/// The parts of the store that a task may use without asking, until it leaves its worker.
struct task_loan {
  /// For each input: the block of a stored one, or the slot in which a null one will be posted.
  std::vector<std::optional<block_address>> inputs{};
  /// Where it is to post its own result.
  std::optional<block_address> slot{};
};

struct run_task {
  task_spec spec;
  /// A null input that has no slot is the result of the task sent just before this one.
  std::vector<value_ptr> inputs;
  int attempt;
  /// It has the process to itself.
  bool alone;
  rerun_ptr again{};
  delivery came = delivery::closing;
  /// Its result can be neither lost nor made again. So it needs no digest, and is as safe in the
  /// store as in a message.
  bool result_lasts = false;
  std::shared_ptr<const task_loan> loan{};
};

/// Asks for half of the spare tasks back, or for the whole queue. After the latter, the worker
/// keeps no new task until it is sent one.
struct recall {
  bool everything;
};

/// A CPU is idle, so the worker may run its woken coroutines on one more thread.
struct lend_cpu {};

/// The worker's actors may start those that they spawn, as the job has no other node for them.
struct spawn_here {};

struct ack {};

// From a scheduler to the tracker.

struct job_opened {
  node_description node;
};

struct submitted {
  task_spec spec;
  /// The sender runs it. Otherwise the tracker places it.
  bool placed;
  /// An earlier run of its parent may have submitted it.
  bool repeats = false;
};

struct stored {
  object_id id;
  value_ptr contents;
  copy_serial serial;
  provenance origin{};
};

struct finished {
  task_id id;
  value_ptr result;
  copy_serial serial;
  /// The rest are as in `done`.
  std::uint64_t digest = 0;
  timing took{};
  findings_ptr found{};
};

/// A started task ended without a result.
struct interrupted {
  task_id id;
  blame verdict;
  /// Null for a bystander.
  value_ptr cause;
};

/// Tasks that a node gives up without having started them.
struct surrendered {
  std::vector<task_id> ids;
  bool answers_shed;
};

struct locate {
  object_id id;
  std::uint32_t failed_tries;
};

/// A client has been given the bytes of that node's copy, for the first time.
struct object_read {
  object_id id;
};

struct copied {
  object_id id;
  copy_serial serial;
};

/// In place of `copied`.
struct not_copied {
  object_id id;
  value_ptr cause;
  /// It is for the result of a replayed call, and not for `replicate_object`.
  bool of_replay = false;
};

/// Work that is `entitled` cannot start for as long as actors hold what it needs.
struct crowded_out {
  task_id id;
  /// Those of them that belong to the same job.
  std::vector<actor_id> holders;
};

/// What workers printed.
struct output {
  int stream;
  std::string text;
};

/// The answer to `explain`, if the task is not running.
struct explanation {
  object_id awaited;
  task_id id;
  std::string reason;
};

/// As `node_description::drain`.
struct draining {
  std::uint32_t drain;
};

/// Other nodes are to have the job's work, if they can. An empty cause ends that.
struct impaired {
  std::string cause;
};

/// These two are from `troupe stop`.
struct stop_ordered {
  actor_id actor;
};
struct job_stopped {};
/// From the driver: the commit to the job's record has ended. A `problem` ends the job.
struct record_stored {
  std::string problem{};
};

/// Ends each of a scheduler's batches.
struct node_load {
  resources free{};
  /// This job's tasks that are ready but not started, and those that are running.
  std::uint64_t queued = 0;
  std::uint64_t running = 0;
  /// Other jobs' unfinished tasks.
  std::uint64_t others = 0;
  /// How many `assign` records have arrived, not counting calls.
  std::uint64_t received = 0;
};

// From the tracker to a scheduler.

/// What a job's workers take from its driver's process.
struct job_environment {
  std::string directory{};
  /// Unset on the embedded node, whose own are the driver's.
  std::optional<variable_map> variables{};
};

struct open_job {
  object_id job{};
  std::string name{};
  /// The hash of its executable and libraries. Empty on the embedded node, which runs its own.
  std::string executable{};
  /// Null if they have their node's.
  std::shared_ptr<const job_environment> environment{};
  /// As in `runtime_options`.
  std::optional<std::uint64_t> kill_seed{};
};

struct assign {
  task_spec spec;
  /// The node watches a null input, so that many tasks can share one copy of a bulky value.
  std::vector<value_ptr> inputs;
  int attempt;
  bool alone;
  rerun_ptr again{};
  delivery came = delivery::closing;
};

/// An actor will not come back to this node, which can let go of what it kept for that.
struct unreserve {
  actor_id id;
};

/// Has a node fetch a copy: the driver's own, or one that takes over from a draining node.
struct replicate_object {
  object_id id;
  value_ptr contents;
};

/// Has a node file its copy of `replica` under `id` too.
struct alias_object {
  object_id id;
  object_id replica;
};

/// Asks for half of the queued tasks that would fit in `room`.
struct shed {
  resources room;
};

struct drop {
  object_id id;
  copy_serial serial;
};

struct located {
  object_id id;
  /// An address, or empty for the driver.
  std::string source;
  /// Set if there is no copy.
  value_ptr loss;
  /// Of its present value, or zero if the tracker has none.
  std::uint64_t size = 0;
  std::uint64_t digest = 0;
  /// The source is itself to pull it, and may have yet to begin.
  bool is_relayed = false;
};

struct output_printed {
  std::uint64_t bytes;
  /// The stream that they were for, if its reader has gone. Otherwise zero.
  int closed_stream = 0;
};

struct explain {
  object_id awaited;
  task_id id;
};

/// What of a job a draining node cannot leave without.
struct drain_report {
  std::uint32_t drain = 0;
  std::uint64_t tasks = 0;
  std::uint64_t actors = 0;
  std::uint64_t objects = 0;
  /// Names something that cannot be handed over.
  std::string obstacle{};
  /// Of durable actors. The node adds these.
  std::uint64_t shards = 0;

  bool clear() const { return tasks + actors + objects + shards == 0; }
  friend bool operator==(const drain_report&, const drain_report&) = default;
};

} // namespace troupe::protocol
