#include "coordination/desk.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/text.hpp"
#include "observe/log.hpp"

namespace troupe::coordinator {
namespace {

row_key receipt_row(object_id client, std::uint64_t number) {
  return {row_kind::receipt, {}, codec::encode(client), number};
}

} // namespace

void desk::load_receipt(const row_key& row, std::string_view value) {
  receipts_[codec::decode<object_id>(row.name)].replies[row.number] = codec::decode<reply>(value);
}

void desk::on(link_id from, greet record) {
  if (knows(from))
    return outside_->close_link(from);
  if (const auto other = present_.find(record.client); other != present_.end()) {
    const auto older = other->second;
    if (lines_.at(older).connection > record.connection)
      return outside_->close_link(from);
    link_lost(older);
    outside_->close_link(older);
  }
  lines_.emplace(from, line{record.client, record.connection});
  present_[record.client] = from;
  auto& kept = receipts_[record.client];
  kept.sweeps_absent = 0;
  // The greeting may be a stale one, which knows nothing of the calls after it.
  std::erase_if(kept.replies, [&](const auto& each) {
    const bool unwanted =
        each.first <= record.newest &&
        !std::binary_search(record.pending.begin(), record.pending.end(), each.first);
    if (unwanted)
      spend(record.client, each.first);
    return unwanted;
  });
  greet_back(from);
}

void desk::greet_back(link_id link) {
  outbox<from_service> one;
  one.add(reached{trouble_});
  outside_->tell(link, one);
}

void desk::on(link_id from, forget record) {
  const auto found = lines_.find(from);
  if (found == lines_.end())
    return;
  if (const auto waiting = found->second.parked.extract(record.number))
    waiting.mapped()();
  else if (receipts_.at(found->second.client).replies.erase(record.number) > 0)
    spend(found->second.client, record.number);
}

void desk::spend(object_id client, std::uint64_t number) {
  spent_.push_back(receipt_row(client, number));
}

void desk::link_lost(link_id link) {
  const auto gone = lines_.extract(link);
  if (!gone)
    return;
  const auto client = gone.mapped().client;
  present_.erase(client);
  if (receipts_.at(client).replies.empty())
    receipts_.erase(client);
  out_.drop(link);
  for (const auto& [number, withdraw] : gone.mapped().parked)
    withdraw();
}

bool desk::admit(ticket call) {
  const auto found = lines_.find(call.link);
  if (found == lines_.end() || found->second.parked.contains(call.number))
    return false;
  const auto& replies = receipts_.at(found->second.client).replies;
  const auto earlier = replies.find(call.number);
  if (earlier != replies.end())
    hold(call, earlier->second);
  return earlier == replies.end();
}

status desk::charge(std::size_t bytes, std::size_t in_place_of) {
  if (bytes > in_place_of && charged_ + bytes - in_place_of > limits::coordination_bytes)
    return {code::resource_exhausted,
            fmt::format("the coordination service would hold more than its limit of {}; erase "
                        "some keys, or remove a group",
                        format_size(limits::coordination_bytes))};
  charged_ = charged_ + bytes - in_place_of;
  return {};
}

void desk::hold(ticket call, reply next) {
  lines_.at(call.link).parked.erase(call.number);
  held_.emplace_back(call.link, std::move(next));
}

void desk::answer(ticket call, status outcome, bytes_ptr value, std::vector<listed_key> entries) {
  hold(call, {call.number, std::move(outcome), std::move(value), std::move(entries)});
}

void desk::acknowledge(ticket call, status outcome, bytes_ptr value) {
  reply next{call.number, std::move(outcome), std::move(value), {}, true};
  const auto client = lines_.at(call.link).client;
  store(receipt_row(client, call.number), pack(next));
  receipts_.at(client).replies[call.number] = next;
  hold(call, std::move(next));
}

bool desk::park(ticket call, std::function<void()> withdraw) {
  auto& parked = lines_.at(call.link).parked;
  if (parked.size() >= limits::waiting_calls) {
    answer(call, {code::resource_exhausted,
                  fmt::format("this client has {} calls waiting, which is the limit",
                              limits::waiting_calls)});
    return false;
  }
  parked[call.number] = std::move(withdraw);
  return true;
}

void desk::raise(link_id link, alarm news) {
  if (knows(link))
    held_.emplace_back(link, std::move(news));
}

void desk::tell_terms(ticket call, barrier_time time) {
  held_.emplace_back(call.link, barrier_terms{call.number, time});
}

void desk::flush() {
  if (!storing_ && changes_.empty()) {
    release(held_);
  } else if (!storing_) {
    for (const auto& row : std::exchange(spent_, {}))
      erase(row);
    storing_.emplace().reserve(changes_.size());
    for (const auto& [key, value] : std::exchange(changes_, {}))
      storing_->push_back({key, value ? std::optional(*value) : std::nullopt});
    storing_held_ = std::exchange(held_, {});
    retry();
  }
  out_.flush([this](link_id link, auto& news) { outside_->tell(link, news); });
}

void desk::retry() {
  writing_ = true;
  outside_->commit(*storing_);
}

void desk::committed(const std::string& problem) {
  writing_ = false;
  if (std::exchange(trouble_, problem) != problem) {
    if (problem.empty())
      observe::log(level::info, "{} can write its state again", service_);
    else
      observe::log(level::error, "{}; {} waits until it can", problem, service_);
    for (const auto& [link, each] : lines_)
      greet_back(link);
  }
  if (problem.empty()) {
    storing_.reset();
    release(storing_held_);
  }
}

void desk::release(held_items& items) {
  for (auto& [link, next] : std::exchange(items, {}))
    if (knows(link))
      out_.add(link, std::move(next));
}

void desk::sweep() {
  for (auto each = receipts_.begin(); each != receipts_.end();) {
    auto& [client, kept] = *each;
    if (present_.contains(client) || ++kept.sweeps_absent <= retained_sweeps) {
      ++each;
      continue;
    }
    for (const auto& [number, unwanted] : kept.replies)
      spend(client, number);
    each = receipts_.erase(each);
  }
  for (const auto& row : std::exchange(spent_, {}))
    erase(row);
}

} // namespace troupe::coordinator
