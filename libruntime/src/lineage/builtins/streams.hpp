#pragma once

#include "lineage/builtins/deferrals.hpp"
#include "lineage/records/element_log.hpp"

namespace troupe::lineage {

/// The job's streams and channels. Each read is a step of its reader, whose journal serves any
/// rerun. So a stream keeps only what has yet to be read, and a channel its newest elements.
class streams {
public:
  streams(task_layer& job, deferrals& waits) : job_(job), waits_(waits) {}

  /// Only a channel has a key.
  void open(object_id id, object_id key) { table_[id].key = key; }
  void send(const protocol::task_spec& sending);
  /// Readers get `outcome` after the last element, unless it has been closed before.
  void close(object_id id, protocol::value_ptr outcome);
  /// Whether that would use one that has been dropped, as a rerun or a restored actor can.
  bool needs_dropped(const protocol::task_spec& step) const;
  std::uint64_t size_of(object_id id) const;

  protocol::stream_so_far feed(const protocol::q::feed_stream& asked);
  void on(node_index, protocol::stream_element&& record);

  /// Answers a `read` or a `room`, or has it wait.
  void advance(object_record& waiting);
  /// Call it before either is ended from outside.
  void forget(const object_record& waiting);
  /// Nobody holds it any more.
  void drop(object_id id);
  /// Answers those that have waited for the elements added since the last time. False if none were.
  bool wake_readers();

  /// For a resumable job's record. Null if it is no stream or channel.
  std::shared_ptr<const stored_stream> save(object_id id, stream_table& record);
  void restore(object_id id, const stored_stream& stored);

private:
  struct stream {
    element_log log;
    object_id key{};
    /// Some element has been given to a reader.
    bool was_read = false;
    /// It is among `grown_`.
    bool has_grown = false;
    task_id maker{};
    /// Of all its elements, by which its maker's rerun checks that it makes the same.
    std::uint64_t digest = 0;
    /// Set once it takes no further element.
    protocol::value_ptr end;
    id_set waiting;
  };

  stream* find(object_id id);
  void append(object_id id, stream& target, const std::string& element,
              const std::vector<object_id>& contains);
  void trim(stream& target, std::uint64_t before);
  void advance_all(stream& target);
  /// Null if it must wait.
  protocol::value_ptr answer_read(const protocol::task_spec& read, stream& source);

  task_layer& job_;
  deferrals& waits_;
  std::map<object_id, stream> table_;
  std::vector<object_id> grown_;
};

} // namespace troupe::lineage
