#pragma once

#include <map>
#include <numeric>
#include <set>

#include "config/cluster.hpp"
#include "coordination/desk.hpp"
#include "data/formats.hpp"

namespace troupe::data {

service_config rules_of(const config::cluster& cluster);

/// The dispatcher's state machine. It hands out work, and never sees an element. Does no I/O and
/// reads no clock. Its parts are in dispatch_*.cpp.
///
/// `load` each stored row in order, and `start`. Then give it records and events, and `flush`.
class dispatch {
public:
  explicit dispatch(service_config rules) : rules_(std::move(rules)) {}
  dispatch(const dispatch&) = delete;
  dispatch& operator=(const dispatch&) = delete;

  /// Throws `codec::malformed`.
  void load(std::string_view key, std::string_view value);
  void start(instant now, coordinator::effects& outside);

  /// Throws `codec::malformed`.
  void receive(link_id from, std::string_view records);
  void link_lost(link_id link) { front_.link_lost(link); }
  /// `problem` is empty on success.
  void committed(const std::string& problem);
  void flush();

  void set_time(instant now) { now_ = now; }
  /// No later than this, `flush` must be called. The end of time if there is no need.
  instant next_deadline() const;
  /// While this holds, `sweep` must be called once a `sweep_period`.
  bool needs_sweeps() const { return front_.needs_sweeps(); }
  void sweep() { front_.sweep(); }

  data::overview overview() const;

private:
  using ticket = coordinator::ticket;
  /// Its pool, and its name.
  struct worker_key {
    std::string pool;
    std::string name;

    auto operator<=>(const worker_key&) const = default;
  };

  // `used` and `heard` are when each was last wanted or heard from. A restart renews them.
  struct dataset_record : stored_dataset {
    bytes_ptr definition{};
    std::set<job_id> jobs{};
    instant used{};
  };
  struct job_record : job_options {
    std::map<std::uint64_t, iteration_id> iterations{};
    instant used{};
  };
  struct worker_record : worker_info {
    instant heard{};
  };
  struct client_record : stored_client {
    std::uint64_t elements = 0;
    instant heard{};
    /// A restart renews neither of these.
    instant joined{};
    instant spoke{};
    std::optional<ds::reader_identity> reader{};
    reader_state state = reader_state::reading;
    std::map<split_id, stored_claim> claims{};
  };
  struct removal {
    ticket call;
    int consumer;
    std::uint64_t round;
    instant deadline;
  };
  struct task_record : stored_task {
    int fruitless_deaths = 0;
    std::vector<removal> removals{};
  };
  /// The round at which pending tasks are to start, and who has confirmed it.
  struct proposal {
    std::uint64_t round = 0;
    std::uint64_t margin = 1;
    std::set<int> confirmed{};
  };
  struct iteration_record : stored_iteration {
    iteration_id id{};
    std::map<std::string, task_id> tasks{};
    std::set<client_id> clients{};
    std::map<client_id, client_record> former{};
    std::map<split_id, stored_lease> leases{};
    std::optional<proposal> joining{};
    /// For each repetition, since the last split that had elements.
    std::map<std::uint64_t, std::uint64_t> empty_splits{};
    instant used{};

    bool is_open() const { return !finished && problem.empty(); }
  };

  template <class Record> void on(link_id from, Record record) {
    front_.on(from, std::move(record));
  }
  template <class What> void on(link_id from, ds::ask<What>&& wish);

  // Each gives its call's result, or throws `failed` before it has changed anything.
  std::string serve(ds::register_dataset wish);
  bytes_ptr serve(const ds::get_definition& wish) { return dataset(wish.dataset).definition; }
  dataset_metadata serve(const ds::get_metadata& wish) { return dataset(wish.dataset).metadata; }
  ds::nothing serve(const ds::remove_dataset& wish);
  service_config serve(ds::get_config) const { return rules_; }
  job_id serve(const ds::get_or_create_job& wish);
  ds::nothing serve(const ds::remove_job& wish);
  iteration_client serve(const ds::get_or_create_iteration& wish);
  client_news serve(const ds::client_heartbeat& wish);
  ds::nothing serve(const ds::release_client& wish);
  ds::nothing serve(const ds::give_up_client& wish);
  worker_news serve(const ds::worker_heartbeat& wish);
  ds::nothing serve(const ds::worker_update& wish);
  split_reply serve(const ds::get_split& wish);
  std::vector<worker_info> serve(ds::get_workers) const;
  ds::nothing serve(const ds::worker_died& wish);
  ds::nothing serve(const ds::remove_worker& wish);
  pool_status serve(const ds::get_pool& wish) const;
  data::overview serve(ds::get_overview) const { return overview(); }
  void ask_removal(ticket call, const ds::maybe_remove_task& wish);

  // These throw `failed` if there is none.
  dataset_record& dataset(const std::string& id);
  client_record& client(client_id id);
  task_record& task(task_id id);
  const job_record& job_of(const iteration_record& run) const { return jobs_.at(run.job); }
  const dataset_metadata& metadata_of(const iteration_record& run) const {
    return datasets_.at(job_of(run).dataset).metadata;
  }
  static std::uint64_t splits_in_pass(const dataset_metadata& shape) {
    return std::accumulate(shape.splits.begin(), shape.splits.end(), std::uint64_t{0});
  }

  std::uint64_t new_number();
  /// Greater than all before it. Its last bits are random, so that a worker or a reader cannot be
  /// taken for another by a head that has lost its state.
  std::uint64_t new_unguessable();
  static constexpr unsigned random_id_bits = 20;
  static void check_room(std::size_t count, const char* what);
  template <class Value> void store(const row_key& row, const Value& value) {
    front_.store_under(codec::encode(row), protocol::co::pack(value));
  }
  void erase(const row_key& row) { front_.store_under(codec::encode(row), nullptr); }
  void save(const iteration_record& run);
  void save(task_id id) { store<stored_task>({row_kind::task, number_of(id)}, tasks_.at(id)); }
  void save(const iteration_record& run, split_id split);
  void load(const row_key& row, std::string_view value);

  void make_room_for_dataset(std::size_t bytes);
  void check_job(const job_options& options);
  void drop_dataset(const std::string& id);
  void drop_job(job_id id);

  iteration_record& add_iteration(job_id job, std::uint64_t repetition);
  void drop_iteration(iteration_id id);
  void drop_client(client_id id);
  void drop_if_ruined(iteration_record& run);
  void finish_if_done(iteration_record& run);

  /// Whether readers share it, and count on having had all of it at its end.
  bool must_be_whole(const iteration_record& run) const;
  void claim(client_id by, split_id split, const stored_claim& part);
  void set_state(client_id id, reader_state state);
  /// Gives what it has not read to others, and keeps its claims on the rest.
  void stop_client(iteration_record& run, client_id id);
  /// Erases its rows, or keeps it among the `former` if a later run may ask for it.
  void retire_client(iteration_record& run, client_id id);
  void erase_claims(client_id id, client_record& of);
  void erase_rows(client_id id, client_record& of);
  /// Whether the rest of a split waits, as the client that stopped in it may have died, and the
  /// split may have to be issued whole.
  bool is_withheld(const iteration_record& run, split_id split, client_id asker) const;
  /// False if the rest of that split has gone to another.
  bool reissue(iteration_record& run, split_id split, const stored_claim& part, client_id heir);
  /// Has the claims of clients, present or former, issued again to any reader.
  void give_up(iteration_record& run, const std::vector<client_id>& ids);
  /// Gives up those that a new client's run replaces, without repeating them.
  void supersede(iteration_record& run, client_id id);
  [[noreturn]] static void refuse_given_up(const std::string& job);
  /// The client of an earlier run. Throws `failed` if its splits have gone to others.
  std::optional<client_id> predecessor(const iteration_record& run,
                                       const ds::reader_identity& of) const;
  /// Whether the heir has got all of that one's splits.
  bool take_over(iteration_record& run, client_id earlier, client_id heir);
  /// Whether a client that is past its timeout is kept all the same.
  bool awaits_rerun(const client_record& silent) const;
  /// The other's task, if the asker can ask after it. Otherwise zero.
  static object_id task_known_to(const client_record& asker, const client_record& other);
  std::vector<absent_client> absent_beside(const client_record& asker) const;
  std::int64_t timeout_ms_of(const client_record& reader) const {
    return reader.timeout_ms > 0 ? reader.timeout_ms : rules_.client_timeout_ms;
  }

  void enrol(const worker_info& worker);
  void add_task(iteration_record& run, stored_task rules);
  void drop_task(task_id id);
  void drop_worker(const worker_key& key);
  /// Whether the task stays when its worker goes.
  bool is_irreplaceable(const iteration_record& run) const;

  bool is_exhausted(const iteration_record& run) const;
  lease issue(iteration_record& run, split_id split, const split_request& request);
  void take_report(iteration_record& run, const client_report& report);
  /// Has the leases for which `is_lost` holds issued again. It may change them too.
  void reclaim(iteration_record& run, const std::function<bool(stored_lease&)>& is_lost);
  void finish_split(iteration_record& run, split_id split);
  void count_empty_split(iteration_record& run, std::uint64_t repetition);

  std::optional<std::uint64_t> negotiate(iteration_record& run, int consumer,
                                         const client_report& report);
  void answer_removals(task_record& asked, bool removed, instant due_by);

  void renew_all();
  void excuse_slow_commit();
  void tick();
  void collect_unused();

  service_config rules_;
  coordinator::effects* outside_ = nullptr;
  instant now_{};
  instant next_tick_{};
  /// The present commit was under way at the last tick.
  bool commit_is_old_ = false;
  coordinator::desk front_{"the data dispatcher"};

  std::uint64_t counter_ = 0;
  std::size_t definition_bytes_ = 0;
  std::map<std::string, dataset_record> datasets_;
  std::map<job_id, job_record> jobs_;
  std::map<std::string, job_id> job_names_;
  std::map<iteration_id, iteration_record> iterations_;
  std::map<client_id, client_record> clients_;
  std::map<worker_key, worker_record> workers_;
  std::map<task_id, task_record> tasks_;
};

} // namespace troupe::data
