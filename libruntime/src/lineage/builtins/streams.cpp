#include "lineage/builtins/streams.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

value_ptr slice_value(element_log::slice slice) {
  return std::make_shared<value>(
      value{.bytes = codec::encode(slice.elements), .contains = std::move(slice.contains)});
}

bool has_diverged(const object_record& maker, const object_directory& objects) {
  const auto& task = *maker.task;
  return is_call(task.spec.kind) ? objects.at(task.spec.actor).actor->cursor.diverged
                                 : task.cursor.diverged;
}

} // namespace

streams::stream* streams::find(object_id id) {
  const auto found = table_.find(id);
  if (found == table_.end())
    return nullptr;
  if (job_.gate.is_resumable)
    job_.objects.touch(job_.objects.at(id));
  return &found->second;
}

std::shared_ptr<const stored_stream> streams::save(object_id id, stream_table& record) {
  const auto found = table_.find(id);
  if (found == table_.end())
    return nullptr;
  auto& own = found->second;
  return std::make_shared<stored_stream>(
      stored_stream{own.log.save(record), own.key, own.was_read, own.maker, own.digest, own.end});
}

void streams::restore(object_id id, const stored_stream& stored) {
  auto& own = table_[id];
  own.log.restore(job_.settings.disk, stored.elements);
  own.key = stored.key;
  own.was_read = stored.was_read;
  own.maker = stored.maker;
  own.digest = stored.digest;
  own.end = stored.end;
  for (const auto& each : stored.elements.contained)
    job_.objects.pin(each.id);
}

bool streams::needs_dropped(const task_spec& step) const {
  const auto does = step.terms ? step.terms->does : builtin::deferred_call;
  return (does == builtin::read || does == builtin::send) && !is_durable(step.terms->target) &&
         !table_.contains(step.terms->target);
}

std::uint64_t streams::size_of(object_id id) const {
  const auto found = table_.find(id);
  return found != table_.end() ? found->second.log.end() : 0;
}

void streams::append(object_id id, stream& target, const std::string& element,
                     const std::vector<object_id>& contains) {
  for (const auto inner : contains)
    job_.objects.pin(inner);
  target.log.append(job_.settings.disk, element, contains);
  if (!std::exchange(target.has_grown, true))
    grown_.push_back(id);
}

void streams::trim(stream& target, std::uint64_t before) {
  for (const auto inner : target.log.drop_before(before))
    job_.objects.unpin(inner);
}

void streams::send(const task_spec& sending) {
  auto* channel = find(sending.terms->target);
  if (channel == nullptr || channel->end)
    return job_.warn_sparingly("an element was sent to a channel that is closed, and is dropped");
  append(sending.terms->target, *channel, sending.arguments, sending.contains);
  trim(*channel, channel->log.start_of_last(limits::channel_bytes));
}

void streams::close(object_id id, value_ptr outcome) {
  if (auto* target = find(id); target != nullptr && !target->end) {
    target->end = std::move(outcome);
    advance_all(*target);
  }
}

stream_so_far streams::feed(const q::feed_stream& asked) {
  auto* target = find(asked.stream);
  const auto* maker = job_.objects.find_unfinished(asked.maker);
  if (target == nullptr || maker == nullptr || maker->contents)
    return {};
  target->maker = asked.maker;
  // Nobody can tell, so this run may make other elements.
  if (!target->was_read) {
    trim(*target, target->log.end());
    target->log = {};
    target->digest = 0;
  }
  return {true, target->log.end(), target->digest};
}

void streams::on(node_index, stream_element&& record) {
  auto* target = find(record.stream);
  const auto* maker = target != nullptr ? job_.objects.find_unfinished(target->maker) : nullptr;
  if (maker == nullptr || target->end || has_diverged(*maker, job_.objects) ||
      record.position != target->log.end())
    return;
  target->digest = extend_digest(target->digest, record.bytes);
  append(record.stream, *target, record.bytes, record.contains);
  if (target->log.bytes() > job_.settings.journal_bytes)
    close(record.stream,
          failed_value(failure_of(maker->task->spec, failure_kind::object_lost,
                                  "has a stream whose unread elements have passed the limit of " +
                                      format_size(job_.settings.journal_bytes))));
}

bool streams::wake_readers() {
  if (grown_.empty())
    return false;
  for (const auto id : std::exchange(grown_, {})) {
    if (auto* each = find(id)) {
      each->has_grown = false;
      advance_all(*each);
    }
  }
  return true;
}

void streams::advance_all(stream& target) {
  for (const auto id : std::exchange(target.waiting, {}))
    if (auto* each = job_.objects.find_unfinished(id))
      advance(*each);
}

value_ptr streams::answer_read(const task_spec& read, stream& source) try {
  const auto position = read.terms->position;
  if (position < source.log.first())
    return failed_value(
        failure_of(read, failure_kind::object_lost,
                   fmt::format("no longer has the element at position {}, and its oldest is at {}",
                               position, source.log.first())));
  if (position < source.log.end()) {
    source.was_read = true;
    return slice_value(source.log.read(position));
  }
  auto* maker = read.inputs.empty() ? nullptr : &job_.objects.at(read.inputs.front());
  const auto& end = source.end || maker == nullptr ? source.end : maker->contents;
  if (end && maker != nullptr)
    maker->unread = false;
  return !end || is_failure(end) ? end : slice_value({});
} catch (const paged_log::damaged& problem) {
  return failed_value(failure_of(read, failure_kind::object_lost,
                                 fmt::format("cannot be read: {}", problem.what())));
}

void streams::advance(object_record& waiting) {
  const auto& spec = waiting.task->spec;
  const auto& terms = *spec.terms;
  auto* source = find(terms.target);
  if (source == nullptr)
    return waits_.fail(waiting, failure_kind::cancelled, "has been dropped by its last holder");
  // A read tells a stream that all before it have been read, which may make room.
  if (terms.does == builtin::read && source->key == object_id{} &&
      terms.position > source->log.first()) {
    trim(*source, terms.position);
    source->waiting.erase(waiting.id);
    advance_all(*source);
  }
  auto outcome = terms.does == builtin::read             ? answer_read(spec, *source)
                 : terms.position <= source->log.first() ? carried_value()
                                                         : source->end;
  if (outcome) {
    source->waiting.erase(waiting.id);
    return waits_.end(waiting, std::move(outcome));
  }
  source->waiting.insert(waiting.id);
  if (!spec.inputs.empty())
    waits_.wait_for(waiting, job_.objects.at(spec.inputs.front()));
}

void streams::forget(const object_record& waiting) {
  if (auto* source = find(waiting.task->spec.terms->target))
    source->waiting.erase(waiting.id);
}

void streams::drop(object_id id) {
  auto gone = table_.extract(id);
  if (!gone)
    return;
  auto& dropped = gone.mapped();
  trim(dropped, dropped.log.end());
  if (auto* maker = job_.objects.find_unfinished(dropped.maker);
      maker != nullptr && !maker->contents && !is_call(maker->task->spec.kind))
    job_.tasks.abort(*maker, failure_of(maker->task->spec, failure_kind::cancelled,
                                        "was cancelled, as its stream has been dropped"));
  advance_all(dropped);
}

} // namespace troupe::lineage
