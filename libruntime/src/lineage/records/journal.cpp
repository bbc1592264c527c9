#include "lineage/records/journal.hpp"

namespace troupe::lineage {

void journal::write(const spill_store& disk, const entry& added) {
  if (!forgotten_)
    entries_.append(disk, added);
}

void journal::retain(object_id child, std::uint64_t bytes) {
  if (forgotten_)
    return;
  retained_.push_back(child);
  retained_bytes_ += bytes;
}

void journal::catch_up() {
  if (!index_)
    index_ = std::make_unique<index>();
  for (auto& end = index_->end;; end = {end.page + 1, 0}) {
    const auto page = entries_.page(end.page);
    for (codec::decoder in(page.substr(end.offset)); !in.empty();
         end.offset = page.size() - in.left())
      index_->steps[in.next<entry>().step] = end;
    if (end.page + 1 == entries_.pages())
      return;
  }
}

std::optional<journal::entry> journal::recall(std::uint64_t step) {
  catch_up();
  const auto found = index_->steps.find(step);
  if (found == index_->steps.end())
    return std::nullopt;
  return codec::decode<entry>(entries_.page(found->second.page).substr(found->second.offset));
}

stored_journal journal::save(stream_table& streams) {
  return {streams.save(entries_),
          streams.save(retained_stream_, retained_),
          retained_bytes_,
          last_effect,
          once,
          keeps_results,
          forgotten_};
}

void journal::restore(const spill_store& disk, const stored_journal& stored) {
  for_each_entry<entry>(stored.entries, [&](const entry& each) { write(disk, each); });
  entries_.stream = stored.entries.stream;
  retained_ = ids_in(stored.retained);
  retained_stream_ = stored.retained.stream;
  retained_bytes_ = stored.retained_bytes;
  last_effect = stored.last_effect;
  once = stored.once;
  keeps_results = stored.keeps_results;
  forgotten_ = stored.is_forgotten;
}

void journal::forget() {
  entries_ = {};
  index_.reset();
  retained_ = {};
  retained_bytes_ = retained_stream_ = 0;
  forgotten_ = true;
  note_effect(UINT64_MAX);
}

} // namespace troupe::lineage
