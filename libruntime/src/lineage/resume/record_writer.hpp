#pragma once

#include "lineage/control/slot_objects.hpp"
#include "lineage/resume/record_encoder.hpp"
#include "lineage/resume/record_image.hpp"

namespace troupe::lineage {

/// Keeps a resumable job's record up to date, one commit at a time. Each is a cut of the whole
/// tracker: it adds an entry to the log for each record that has changed since the last. So work
/// that begins and ends between two costs only its line in a journal. Once the log has outgrown
/// what it describes, a commit starts a new one.
class record_writer {
public:
  record_writer(actor_layer& job, const slot_objects& gangs, record_image& earlier);

  /// Starts a commit if one is due. Call it with the work lists drained. True if it has opened the
  /// gate with none, so that they may have more.
  bool advance();
  /// The commit has been stored.
  void committed();

private:
  /// What the record has of one object.
  struct note {
    std::uint64_t entry_digest = 0;
    /// The stream with its bytes, and their digest.
    stream_number bytes = 0;
    std::uint64_t value_digest = 0;
    /// It has been among `doubtful_`.
    bool is_doubtful = false;
  };
  struct recipe_note {
    std::weak_ptr<task_record> task;
    std::uint64_t entry_digest = 0;
  };

  /// False if there is nothing to write.
  bool start_commit();
  bool has_outgrown_itself() const;
  void start_new_log();
  /// Whether the commit is to wait for large objects that are being copied here to be stored, and
  /// that could not be made again for those who have read them.
  bool awaits_copies();
  bool is_needed_copy_late(object_id id) const;
  void copy_if_sole(object_record& object);
  bool is_large(const object_record& object) const;
  bool is_worth_storing(const object_record& object) const;
  void add_object(object_id id);
  void add_bytes(object_record& object, note& known);
  void drop_bytes(note& known);
  void add_recipe(task_id id);
  void add_job();
  /// Adds nothing if it is the entry with that digest.
  template <class Entry> void add(const Entry& entry, std::uint64_t& last_digest);
  void settle_doubts();
  void open_gate();

  actor_layer& job_;
  const slot_objects& gangs_;
  stream_table streams_;
  record_encoder encoder_{job_, streams_};

  stream_number log_;
  std::string entries_;
  id_map<note> notes_;
  id_map<recipe_note> recipes_;
  id_set recipes_due_;
  std::uint64_t job_digest_ = 0;
  /// Of the streams that have objects' bytes.
  std::uint64_t object_bytes_ = 0;
  /// What the rest had when the log was begun, and the most objects that it has had since. The
  /// first is unset until this run has begun one.
  std::optional<std::uint64_t> bytes_at_start_;
  std::size_t most_notes_ = 0;
  /// Objects that have been read and are left to lineage, by when they are stored after all. Their
  /// tasks might not give the same bytes again.
  std::multimap<instant, object_id> doubtful_;

  /// What `awaits_copies` has found, and how often it has looked since the last commit.
  id_set late_;
  int looks_ = 0;

  /// When the commit that is under way began, how large it is, and what waits for it.
  std::optional<instant> began_;
  std::uint64_t bytes_writing_ = 0;
  std::vector<std::function<void()>> waiting_;
  instant next_due_{};
};

} // namespace troupe::lineage
