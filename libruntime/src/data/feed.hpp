#pragma once

#include "data/output_buffer.hpp"
#include "data/pipeline.hpp"
#include "data/site.hpp"

namespace troupe::data {

/// Runs a task's pipeline into an output buffer, and serves fetches from that. Thread-safe.
class feed {
public:
  /// Gives the task's pipeline, or throws soon after its argument is set.
  using loader = std::function<std::shared_ptr<const pipeline>(const std::atomic<bool>&)>;

  /// `first` is the fetch for which it is made.
  feed(site& here, task_definition task, fetch first, bool stands_in);

  /// Runs until the elements end or fail, or until `stop`.
  void produce(const loader& load);
  void stop();

  /// Waits for up to `fetch_wait`.
  chunk serve(const fetch& wish);
  bool is_spent();
  void forget_clients(const std::function<bool(client_id)>& is_gone);

private:
  // These throw `failed` with `cancelled` once it is stopped.
  /// Returns only if the pipeline has no elements.
  void produce_splits(const pipeline& steps);
  /// Returns whether there were any elements.
  bool fill_buffer(detail::cursor_ptr elements, std::uint64_t skip,
                   const std::optional<lease>& held);
  void note_starved(bool starved);
  void close(chunk why);

  site& here_;
  task_definition task_;
  fetch first_;
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  condition changed_;
  std::unique_ptr<output_buffer> buffer_;
};

/// Repeats a call for as long as the head is out of reach.
template <class What>
typename What::result insist(site& here, const What& what, const std::atomic<bool>& stop) {
  for (;;) {
    try {
      return here.ask(what, &stop);
    } catch (const failed& problem) {
      if (problem.code() != code::unavailable)
        throw;
    }
  }
}

} // namespace troupe::data
