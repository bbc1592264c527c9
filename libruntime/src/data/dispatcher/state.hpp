#pragma once

#include <numeric>
#include <set>

#include "coordination/session_layer.hpp"
#include "data/formats.hpp"

namespace troupe::data {

using ticket = coordinator::ticket;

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

inline std::uint64_t splits_in_pass(const dataset_metadata& shape) {
  return std::accumulate(shape.splits.begin(), shape.splits.end(), std::uint64_t{0});
}

/// The dispatcher's tables, and the rows in which they are stored. The other parts in this folder
/// work on these. Each `serve` there gives a call's result, or throws `failed` before it has
/// changed anything.
struct dispatch_state {
  static constexpr unsigned random_id_bits = 20;

  service_config rules;
  coordinator::effects* outside = nullptr;
  instant now{};
  coordinator::session_layer sessions{"the data dispatcher"};

  std::uint64_t counter = 0;
  std::size_t definition_bytes = 0;
  std::map<std::string, dataset_record> datasets{};
  std::map<job_id, job_record> jobs{};
  std::map<std::string, job_id> job_names{};
  std::map<iteration_id, iteration_record> iterations{};
  std::map<client_id, client_record> clients{};
  std::map<worker_key, worker_record> workers{};
  std::map<task_id, task_record> tasks{};

  // The next three throw `failed` if there is no such entry.
  dataset_record& dataset(const std::string& id);
  client_record& client(client_id id);
  task_record& task(task_id id);
  const job_record& job_of(const iteration_record& run) const { return jobs.at(run.job); }
  const dataset_metadata& metadata_of(const iteration_record& run) const {
    return datasets.at(job_of(run).dataset).metadata;
  }
  bool is_exhausted(const iteration_record& run) const;
  /// Whether readers share it, and count on having had all of it at its end.
  bool must_be_whole(const iteration_record& run) const;
  std::int64_t timeout_ms_of(const client_record& reader) const {
    return reader.timeout_ms > 0 ? reader.timeout_ms : rules.client_timeout_ms;
  }

  std::uint64_t new_number();
  /// Greater than all before it. Its last bits are random, so that a worker or a reader cannot be
  /// taken for another by a head that has lost its state.
  std::uint64_t new_unguessable();
  static void check_room(std::size_t count, const char* what);
  template <class Value> void store(const row_key& row, const Value& value) {
    sessions.store_under(codec::encode(row), protocol::co::pack(value));
  }
  void erase(const row_key& row) { sessions.store_under(codec::encode(row), nullptr); }
  void save(const iteration_record& run);
  void save(task_id id) { store<stored_task>({row_kind::task, number_of(id)}, tasks.at(id)); }
  void save(const iteration_record& run, split_id split);
  void load(const row_key& row, std::string_view value);
  /// Counts everything as just used, or heard from.
  void renew_all();
};

} // namespace troupe::data
