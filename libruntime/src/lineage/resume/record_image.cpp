#include "lineage/resume/record_image.hpp"

namespace troupe::lineage {
namespace {

class image_reader {
public:
  image_reader(storage::job_record& record, const storage::record_summary& summary,
               store::object_store& store)
      : record_(record),
        store_(store), image_{.summary = summary, .streams = stream_table(summary.last_stream)} {}

  record_image read() {
    read_entries();
    want(image_.job.steps);
    for (auto& each : image_.job.events)
      want(each);
    id_set needed;
    for (auto& [id, each] : image_.objects) {
      want(each);
      if (each.lineage && each.lineage->recipe != task_id{})
        needed.insert(each.lineage->recipe);
    }
    boost::unordered::erase_if(image_.recipes,
                               [&](auto& each) { return !needed.contains(each.first); });
    if (image_.recipes.size() != needed.size())
      throw codec::malformed();
    for (auto& [id, each] : image_.recipes)
      want(each.steps);
    record_.read_pieces(std::bind_front(&image_reader::take, this));
    finish();
    image_.stale = std::move(stale_.erased);
    return std::move(image_);
  }

private:
  /// A stream that the record needs: for some logs, for an object, or as the log of entries.
  struct wanted {
    std::uint64_t end = 0;
    std::vector<stored_log*> logs{};
    const stored_object* object = nullptr;
    store::block_ptr block{};
    std::string bytes{};
    stream_table::extent found{};
  };

  void read_entries() {
    const auto& summary = image_.summary;
    if (summary.log == 0)
      return;
    std::string log;
    record_.read_pieces(
        [&](stream_number, std::uint64_t offset, std::string_view bytes) {
          if (offset == log.size() && offset < summary.log_bytes)
            log += bytes;
        },
        summary.log);
    if (log.size() != summary.log_bytes)
      throw codec::malformed();
    log_entries::read(log, [this](auto entry) { apply(std::move(entry)); });
    wanted_[summary.log].end = summary.log_bytes;
  }

  void apply(stored_object entry) { image_.objects[object_id(entry.id)] = std::move(entry); }
  void apply(erased_object entry) { image_.objects.erase(entry.id); }
  void apply(stored_recipe entry) {
    image_.recipes[task_id(entry.task.spec.id)] = std::move(entry.task);
  }
  void apply(stored_job entry) { image_.job = std::move(entry); }

  /// Replaces what a pointer has by a copy that can be changed.
  template <class Part> static Part& own(std::shared_ptr<const Part>& shared) {
    const auto copy = std::make_shared<Part>(*shared);
    shared = copy;
    return *copy;
  }

  void want(stored_log& log) {
    if (log.stream == 0)
      return;
    auto& stream = wanted_[log.stream];
    stream.end = std::max(stream.end, log.end);
    stream.logs.push_back(&log);
  }

  void want(stored_journal& steps) {
    want(steps.entries);
    want(steps.retained);
  }

  void want(stored_journal_ptr& steps) {
    if (steps)
      want(own(steps));
  }

  void want(stored_object& object) {
    if (object.task && object.task->steps)
      want(own(object.task).steps);
    if (object.stream)
      want(own(object.stream).elements.log);
    for (auto& each :
         object.actor ? std::span(own(object.actor).log) : std::span<stored_segment>()) {
      want(each.calls);
      want(each.steps);
      want(each.needs);
    }
    if (object.bytes != 0 && is_stored(object.contents))
      wanted_[object.bytes] = {.end = object.contents->stored_size, .object = &object};
  }

  void take(stream_number number, std::uint64_t offset, std::string_view bytes) {
    const auto place = wanted_.find(number);
    if (place == wanted_.end() || offset >= place->second.end)
      return stale_.erase(number, offset);
    auto& stream = place->second;
    auto& found = stream.found;
    if ((!found.starts.empty() && offset != found.end) || offset + bytes.size() > stream.end)
      throw codec::malformed();
    found.starts.push_back(offset);
    found.end = offset + bytes.size();
    if (!stream.logs.empty())
      stream.bytes += bytes;
    if (stream.object != nullptr)
      store_.bytes()->write(
          *(stream.block ? stream.block : stream.block = store_.make_room(stream.end)), offset,
          bytes);
  }

  void finish() {
    for (auto& [number, stream] : wanted_) {
      if (stream.found.starts.empty() || stream.found.end != stream.end)
        throw codec::malformed();
      const auto start = stream.found.starts.front();
      for (auto* each : stream.logs) {
        if (each->begin < start || each->begin > each->end)
          throw codec::malformed();
        each->tail.insert(0, stream.bytes, each->begin - start, each->end - each->begin);
      }
      if (const auto* object = stream.object) {
        if (start != 0)
          throw codec::malformed();
        image_.copies[object->id] = store_.objects().publish(
            link_id::self, object->id, stream.block, object->contents->digest);
      }
      image_.streams.adopt(number, std::move(stream.found));
      stream = {};
    }
  }

  storage::job_record& record_;
  store::object_store& store_;
  record_image image_;
  std::map<stream_number, wanted> wanted_;
  storage::record_commit stale_;
};

} // namespace

record_image read_image(storage::job_record& record, const storage::record_summary& summary,
                        store::object_store& store) {
  return image_reader(record, summary, store).read();
}

} // namespace troupe::lineage
