#pragma once

#include <any>
#include <map>
#include <vector>

#include "protocol/batch.hpp"
#include "support/checks.hpp"

namespace test {

/// What a state machine has sent on each link, decoded again.
class transcript {
public:
  template <class Channel>
  void operator()(troupe::link_id link, troupe::protocol::outbox<Channel>& news) {
    news.drain([&](const auto& piece) {
      Channel::read(piece.records,
                    [&](auto record) { sent_[link].emplace_back(std::move(record)); });
    });
  }

  /// Removes and returns the records of one type.
  template <class Record> std::vector<Record> take(troupe::link_id link) {
    std::vector<Record> found;
    std::erase_if(sent_[link], [&](const std::any& each) {
      const auto* record = std::any_cast<Record>(&each);
      if (record != nullptr)
        found.push_back(*record);
      return record != nullptr;
    });
    return found;
  }

  /// The numbers of the tasks in the records of one type, which it removes.
  template <class Record> std::vector<int> numbers(troupe::link_id link) {
    std::vector<int> found;
    for (const auto& record : take<Record>(link)) {
      if constexpr (requires { record.spec; })
        found.push_back(static_cast<int>(record.spec.id.low));
      else
        found.push_back(static_cast<int>(record.id.low));
    }
    return found;
  }

private:
  std::map<troupe::link_id, std::vector<std::any>> sent_;
};

using list = std::vector<int>;

inline troupe::object_id id(int number) { return {1, static_cast<std::uint64_t>(number)}; }

inline troupe::protocol::task_spec spec(int number, const list& inputs = {}) {
  troupe::protocol::task_spec made{.id = id(number)};
  for (const int input : inputs)
    made.inputs.push_back(id(input));
  return made;
}

inline troupe::protocol::task_spec spec_with(int number, troupe::protocol::task_settings settings) {
  return {.id = id(number),
          .settings = std::make_shared<troupe::protocol::task_settings>(std::move(settings))};
}

inline troupe::protocol::value_ptr carried(const list& contains = {}) {
  return std::make_shared<troupe::protocol::value>(
      troupe::protocol::value{.contains = spec(0, contains).inputs});
}

inline troupe::protocol::value_ptr in_store(std::uint64_t size) {
  using namespace troupe::protocol;
  return std::make_shared<value>(value{.kind = value_kind::stored, .stored_size = size});
}

} // namespace test
