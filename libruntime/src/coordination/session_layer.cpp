#include "coordination/session_layer.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/text.hpp"

namespace troupe::coordinator {
namespace {

row_key receipt_row(object_id client, std::uint64_t number) {
  return {row_kind::receipt, {}, codec::encode(client), number};
}

} // namespace

void session_layer::load_receipt(const row_key& row, std::string_view value) {
  const auto client = codec::decode<object_id>(row.name);
  clients_.add(client, {client, row.number}, codec::decode<reply>(value));
}

void session_layer::on(link_id from, greet record) {
  clients_.open(from, record.client);
  for (const auto& [client, number] : clients_.receipts_of(record.client))
    if (!std::ranges::binary_search(record.pending, number))
      discard_receipt(client, number);
  greet_back(from);
}

void session_layer::greet_back(link_id link) {
  outbox<from_service> one;
  one.add(reached{commit_.trouble()});
  outside_->tell(link, one);
}

void session_layer::on(link_id from, forget record) {
  auto* own = clients_.on(from);
  if (own == nullptr)
    return;
  if (const auto waiting = own->data.extract(record.number))
    waiting.mapped()();
  else
    discard_receipt(own->client, record.number);
}

void session_layer::discard_receipt(object_id client, std::uint64_t number) {
  if (clients_.erase(client, {client, number}))
    discarded_.push_back(receipt_row(client, number));
}

void session_layer::link_lost(link_id link) {
  const auto gone = clients_.close(link, swept_);
  if (!gone)
    return;
  out_.drop(link);
  for (const auto& [number, withdraw] : gone->data)
    withdraw();
}

bool session_layer::admit(ticket call) {
  const auto* own = clients_.on(call.link);
  if (own == nullptr || own->data.contains(call.number))
    return false;
  const auto* earlier = clients_.find({own->client, call.number});
  if (earlier != nullptr)
    hold(call, *earlier);
  return earlier == nullptr;
}

status session_layer::charge(std::size_t bytes, std::size_t in_place_of) {
  if (bytes > in_place_of && charged_ + bytes - in_place_of > limits::coordination_bytes)
    return {code::resource_exhausted,
            fmt::format("the coordination service would hold more than its limit of {}; erase "
                        "some keys, or remove a group",
                        format_size(limits::coordination_bytes))};
  auto outcome = find_room(bytes);
  if (outcome.ok())
    charged_ = charged_ + bytes - in_place_of;
  return outcome;
}

status session_layer::find_room(std::size_t bytes) {
  auto problem = commit_.admit(*outside_, bytes);
  return problem.empty() ? status{} : status{code::resource_exhausted, std::move(problem)};
}

void session_layer::hold(ticket call, reply next) {
  clients_.on(call.link)->data.erase(call.number);
  held_.emplace_back(call.link, std::move(next));
}

void session_layer::answer(ticket call, status outcome, bytes_ptr value,
                           std::vector<listed_key> entries) {
  hold(call, {call.number, std::move(outcome), std::move(value), std::move(entries)});
}

void session_layer::acknowledge(ticket call, status outcome, bytes_ptr value) {
  reply next{call.number, std::move(outcome), std::move(value), {}, true};
  const auto client = clients_.on(call.link)->client;
  store(receipt_row(client, call.number), pack(next));
  clients_.add(client, {client, call.number}, next);
  hold(call, std::move(next));
}

bool session_layer::park(ticket call, std::function<void()> withdraw) {
  auto& parked = clients_.on(call.link)->data;
  if (parked.size() >= limits::waiting_calls) {
    answer(call, {code::resource_exhausted,
                  fmt::format("this client has {} calls waiting, which is the limit",
                              limits::waiting_calls)});
    return false;
  }
  parked[call.number] = std::move(withdraw);
  return true;
}

void session_layer::raise(link_id link, alarm news) {
  if (knows(link))
    held_.emplace_back(link, std::move(news));
}

void session_layer::tell_terms(ticket call, barrier_time time) {
  held_.emplace_back(call.link, barrier_terms{call.number, time});
}

void session_layer::flush() {
  if (!is_storing() && changes_.empty()) {
    release(std::exchange(held_, {}));
  } else if (!commit_.is_writing() && !(changes_.empty() && held_.empty())) {
    for (const auto& row : std::exchange(discarded_, {}))
      erase(row);
    std::vector<storage::change> all;
    all.reserve(changes_.size());
    for (const auto& [key, value] : std::exchange(changes_, {}))
      all.push_back({key, value ? std::optional(*value) : std::nullopt});
    commit_.add(*outside_, std::move(all), std::exchange(held_, {}));
  }
  out_.flush([this](link_id link, auto& news) { outside_->tell(link, news); });
}

void session_layer::committed(const std::string& problem) {
  const bool is_news = problem != commit_.trouble();
  for (auto& stored : commit_.finish(problem))
    release(std::move(stored));
  if (is_news)
    for (const auto& [link, each] : clients_.sessions())
      greet_back(link);
}

void session_layer::release(held_items items) {
  for (auto& [link, next] : items)
    if (knows(link))
      out_.add(link, std::move(next));
}

void session_layer::sweep() {
  swept_ += sweep_period;
  for (const auto absent : clients_.absent_before(swept_ - limits::coordination_retention))
    for (const auto& [client, number] : clients_.receipts_of(absent))
      discard_receipt(client, number);
  for (const auto& row : std::exchange(discarded_, {}))
    erase(row);
}

} // namespace troupe::coordinator
