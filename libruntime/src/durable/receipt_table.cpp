#include "durable/receipt_table.hpp"

namespace troupe::durable {

using namespace protocol;

std::string receipt_table::key_of_row(std::uint64_t serial) const {
  auto key = prefix_;
  append_to_key(key, serial);
  return key;
}

void receipt_table::load(const row& stored) {
  last_row_ = number_in_key(stored.key, prefix_.size());
  auto& count = rows_[last_row_];
  for (auto& [asked, result] : codec::decode<std::vector<stored_receipt>>(stored.value)) {
    confirm(asked.id);
    receipts_[asked.id] = {asked.job, asked.backing, asked.digest, result,
                           node_.now, last_row_,     true};
    ++count;
  }
}

void receipt_table::answer(object_id job, task_id id, const value_ptr& result) const {
  node_.answer(job, {id, result, grant_});
}

void receipt_table::store_before_answering(task_id id, round_part& next) {
  must_store_.insert(id);
  if (const auto found = receipts_.find(id); found != receipts_.end() && found->second.result) {
    found->second.is_released = false;
    next.answers.push_back(found->first);
  }
}

bool receipt_table::admit(const ticket& asked) {
  const auto [place, is_new] =
      receipts_.try_emplace(asked.id, receipt{asked.job, asked.backing, asked.digest});
  if (is_new)
    return true;
  auto& known = place->second;
  // A durable caller may be in another host by now.
  if (const auto other = std::exchange(known.job, asked.job);
      other != asked.job && !known.is_released)
    also_asked_.emplace(asked.id, other);
  known.backing = asked.backing;
  if (known.digest != asked.digest)
    answer(asked.job, asked.id,
           failed_value({failure_kind::refused,
                         "a durable actor was called with other arguments when its caller was "
                         "rerun, and the first call cannot be undone; put what may differ "
                         "between runs in troupe::once"}));
  else if (known.is_released)
    answer(known.job, asked.id, known.result);
  return false;
}

void receipt_table::readmit(const ticket& asked) {
  receipts_.try_emplace(asked.id, receipt{asked.job, asked.backing, asked.digest});
}

ticket receipt_table::ticket_of(task_id id) const {
  const auto found = receipts_.find(id);
  return found == receipts_.end()
             ? ticket{id}
             : ticket{id, found->second.job, found->second.backing, found->second.digest};
}

bool receipt_table::has_unfinished_of(object_id job) const {
  return std::ranges::any_of(receipts_, [&](const auto& item) {
    return item.second.job == job && !item.second.is_released;
  });
}

void receipt_table::finish(task_id id, value_ptr result, round_part& next) {
  const auto found = receipts_.find(id);
  if (found == receipts_.end())
    return node_.note_unread(result);
  if (found->second.result)
    return;
  found->second.result = std::move(result);
  found->second.since = node_.now;
  unstored_.push_back(id);
  next.answers.push_back(id);
}

void receipt_table::release(task_id id) {
  if (must_store_.contains(id))
    return;
  if (const auto found = receipts_.find(id); found != receipts_.end() && found->second.result) {
    found->second.is_released = true;
    answer(found->second.job, id, found->second.result);
    for (auto next = also_asked_.lower_bound({id, {}});
         next != also_asked_.end() && next->first == id; next = also_asked_.erase(next))
      answer(next->second, id, found->second.result);
  }
}

void receipt_table::refuse_unreleased(const value_ptr& refusal) const {
  for (const auto& [id, each] : receipts_)
    if (!each.is_released && each.backing.empty())
      answer(each.job, id, refusal);
}

void receipt_table::confirm(task_id id) {
  const auto found = receipts_.find(id);
  if (found == receipts_.end())
    return;
  if (const auto serial = found->second.row; serial != 0 && --rows_.at(serial) == 0)
    rows_.erase(garbage_.emplace_back(serial));
  receipts_.erase(found);
  must_store_.erase(id);
}

template <class Test> void receipt_table::confirm_if(Test test) {
  std::vector<task_id> chosen;
  for (const auto& [id, each] : receipts_)
    if (test(each))
      chosen.push_back(id);
  for (const auto id : chosen)
    confirm(id);
}

void receipt_table::confirm_all_of(object_id job) {
  confirm_if([&](const receipt& each) { return each.job == job && each.backing.empty(); });
}

void receipt_table::write(round_part& next, bool collects_garbage) {
  bool stores_receipts = !next.changes.empty();
  for (const auto id : next.answers)
    stores_receipts |= must_store_.erase(id) > 0;
  if (stores_receipts || collects_garbage)
    for (const auto serial : std::exchange(garbage_, {}))
      next.erase(key_of_row(serial));
  if (!stores_receipts) {
    if (unstored_.size() > 2 * receipts_.size())
      std::erase_if(unstored_, [this](task_id id) { return !receipts_.contains(id); });
    return;
  }
  // A row is read whole.
  constexpr std::size_t most_row_bytes = limits::mib;
  std::vector<stored_receipt> batch;
  std::size_t bytes = 0;
  const auto end_row = [&] {
    rows_[++last_row_] = batch.size();
    next.put(key_of_row(last_row_), std::exchange(batch, {}));
    bytes = 0;
  };
  for (const auto id : std::exchange(unstored_, {})) {
    const auto found = receipts_.find(id);
    if (found == receipts_.end() || !found->second.result || found->second.row != 0)
      continue;
    auto& each = found->second;
    each.row = last_row_ + 1;
    batch.push_back({{id, each.job, each.backing, each.digest}, each.result});
    if ((bytes += sizeof each + each.result->bytes.size()) >= most_row_bytes)
      end_row();
  }
  if (!batch.empty())
    end_row();
}

void receipt_table::expire(round_part& next) {
  // Only those that a crash or a move has left unconfirmed come to this.
  confirm_if([this](const receipt& each) {
    return each.is_released && each.backing.empty() && node_.has_vanished(each.job, each.since);
  });
  std::map<std::string, std::vector<task_id>> by_backing;
  for (const auto& [id, each] : receipts_)
    if (each.is_released && !each.backing.empty() && node_.now - each.since > node_.absence())
      by_backing[each.backing].push_back(id);
  for (auto& [backing, ids] : by_backing)
    next.read({{.prefix = backing, .most_rows = 1}},
              [this, key = backing, asked = std::move(ids)](std::span<rows> found) {
                for (const auto id : found.front().empty() ? asked : std::vector<task_id>())
                  if (ticket_of(id).backing == key)
                    confirm(id);
              });
}

} // namespace troupe::durable
