/// The records of the data service. Calls to the dispatcher are numbered and answered as those of
/// coordination are. <troupe/dispatcher.hpp> says what each does.
#pragma once

#include <troupe/data_types.hpp>

#include "protocol/coordination.hpp"

namespace troupe::protocol::ds {

using co::ask;
using co::bytes_ptr;
using co::status;

struct nothing {};

/// Who is behind a client. Every run of a task gives the same.
struct reader_identity {
  /// Troupe's, and not a data job.
  object_id job{};
  /// Zero outside a task or method.
  object_id task{};
  /// Tells that task's readers apart.
  std::uint64_t number = 0;
  /// For a rank, or a thread that a task has started: the gang or task, and which of its runs this
  /// is. A later run is given all that earlier ones have read.
  object_id gang{};
  int generation = 0;
  /// Its work may be thrown away even after it has returned, as a rank's or a detached actor's may.
  bool revocable = false;
};

// Each names the type of its reply's value.

struct register_dataset {
  using result = std::string;
  bytes_ptr definition;
  data::dataset_metadata metadata;
  std::string id{};
};
/// Its reply has the bytes as they are.
struct get_definition {
  using result = bytes_ptr;
  std::string dataset;
};
struct get_metadata {
  using result = data::dataset_metadata;
  std::string dataset;
};
struct remove_dataset {
  using result = nothing;
  std::string dataset;
};
struct get_config {
  using result = data::service_config;
};
struct get_or_create_job {
  using result = data::job_id;
  data::job_options options;
};
/// By one or the other.
struct remove_job {
  using result = nothing;
  data::job_id job{};
  std::string name{};
};
struct get_or_create_iteration {
  using result = data::iteration_client;
  data::iteration_request request;
  std::optional<reader_identity> reader{};
  /// It repeats what an earlier run has read. It gets no client if that one's has been released.
  bool is_rerun = false;
};
struct client_heartbeat {
  using result = data::client_news;
  data::client_report report;
};
struct release_client {
  using result = nothing;
  data::client_report report;
};
/// It has died, and will have no rerun.
struct give_up_client {
  using result = nothing;
  data::client_id client;
};
struct maybe_remove_task {
  using result = bool;
  data::task_id task;
  int consumer;
  std::uint64_t round;
};
struct worker_heartbeat {
  using result = data::worker_news;
  data::worker_info worker;
  std::vector<data::task_id> held{};
};
struct worker_update {
  using result = nothing;
  data::task_update update;
};
struct get_split {
  using result = data::split_reply;
  data::split_request request;
};
struct get_workers {
  using result = std::vector<data::worker_info>;
};
struct worker_died {
  using result = nothing;
  std::string pool;
  std::string name;
  std::string cause;
};
struct remove_worker {
  using result = nothing;
  std::string pool;
  std::string name;
};
struct get_pool {
  using result = data::pool_status;
  std::string pool;
};
struct get_overview {
  using result = data::overview;
};

/// Throws `data::failed`, or `codec::malformed`.
template <class What> typename What::result result_of(const co::reply& answer) {
  if (!answer.outcome.ok())
    throw data::failed(answer.outcome.code, answer.outcome.message);
  if constexpr (std::is_same_v<typename What::result, bytes_ptr>)
    return answer.value;
  else
    return co::unpack<typename What::result>(answer);
}

struct to_dispatcher
    : channel<co::greet, co::forget, co::resume, ask<register_dataset>, ask<get_definition>,
              ask<get_metadata>, ask<remove_dataset>, ask<get_config>, ask<get_or_create_job>,
              ask<remove_job>, ask<get_or_create_iteration>, ask<client_heartbeat>,
              ask<release_client>, ask<maybe_remove_task>, ask<worker_heartbeat>,
              ask<worker_update>, ask<get_split>, ask<get_workers>, ask<worker_died>,
              ask<remove_worker>, ask<get_pool>, ask<get_overview>, ask<give_up_client>> {};

// Between a reader and a worker, outside CAF. Each `fetch` gets one `chunk_header`.

struct fetch {
  data::task_id task{};
  data::client_id client{};
  int lane = 0;
  /// How many chunks of elements the lane has had. So a fetch confirms the one before it, or else
  /// repeats it.
  std::uint64_t number = 0;
  /// The reader has had all of the task's elements before this one.
  std::uint64_t resume_at = 0;
  std::uint64_t round = 0;
  int consumer = 0;
  std::string trainer{};
};

enum class chunk_kind : std::uint8_t {
  elements,
  /// There are none yet, but the worker is alive.
  not_yet,
  end,
  /// The dispatcher has not given the worker that task, or has taken it back.
  unknown_task,
  /// That round has no elements, for any consumer.
  skipped,
  /// All consumers are to ask for the task's removal at that round.
  leave,
  failed,
};

struct chunk_header {
  chunk_kind kind = chunk_kind::not_yet;
  /// The position of the first element: in its split if there is a lease, or else in its task.
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  std::optional<data::lease> lease{};
  /// Nothing of that split follows.
  bool last = false;
  /// One or the other, for `failed`.
  status problem{};
  std::optional<failure> thrown{};
};

/// A chunk header, and the serialised elements that follow it on the wire.
struct chunk {
  chunk_header about{};
  bytes_ptr bytes{};

  std::size_t size() const { return bytes ? bytes->size() : 0; }
};

} // namespace troupe::protocol::ds
