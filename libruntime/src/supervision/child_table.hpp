#pragma once

#include <map>
#include <optional>
#include <set>
#include <utility>

#include "protocol/batch.hpp"
#include "supervision/restart_history.hpp"

namespace troupe::supervision {

enum class child_status : std::uint8_t { running, starting, stopping, down };

struct child {
  protocol::family who;
  child_status state = child_status::running;
  /// The order that it gets when its turn comes.
  std::optional<protocol::child_order> due{};
  /// It starts only after those before it.
  bool in_sequence = false;
  /// When it may start, or if it is starting, when those behind it may.
  instant until{};
  restart_history history{};
};

/// A supervisor's children in the order of their coming, with the sets that it looks for. So no
/// event costs a pass over all of them.
class child_table {
public:
  using position = std::uint64_t;

  /// The one way to change a child, which is filed anew when this goes.
  class edit {
  public:
    edit(child_table& table, position at) : table_(table), at_(at), own_(table.all_.at(at)) {
      table_.unfile(at_, own_);
    }
    edit(const edit&) = delete;
    edit& operator=(const edit&) = delete;
    ~edit() { table_.file(at_, own_); }

    child& operator*() const { return own_; }
    child* operator->() const { return &own_; }

  private:
    child_table& table_;
    position at_;
    child& own_;
  };

  position add(const protocol::family& who) {
    all_.emplace_hint(all_.end(), ++last_, child{who});
    return positions_[who.child] = last_;
  }
  void erase(position at) {
    const auto gone = all_.extract(at);
    unfile(at, gone.mapped());
    positions_.erase(gone.mapped().who.child);
  }
  std::optional<position> find(actor_id id) const {
    const auto found = positions_.find(id);
    return found != positions_.end() ? std::optional(found->second) : std::nullopt;
  }
  edit change(position at) { return {*this, at}; }

  const std::map<position, child>& all() const { return all_; }
  const std::set<position>& with_orders() const { return with_orders_; }
  const std::set<position>& in_sequence() const { return in_sequence_; }
  /// Those that are in no sequence, by when they may start.
  const std::set<std::pair<instant, position>>& down() const { return down_; }
  bool any_stopping() const { return stopping_ > 0; }
  bool all_running() const { return not_running_ == 0; }

private:
  void file(position at, const child& each) {
    count(each, 1);
    if (each.due)
      with_orders_.insert(at);
    if (each.in_sequence)
      in_sequence_.insert(at);
    else if (each.state == child_status::down)
      down_.emplace(each.until, at);
  }
  void unfile(position at, const child& each) {
    count(each, -1);
    with_orders_.erase(at);
    in_sequence_.erase(at);
    down_.erase({each.until, at});
  }
  void count(const child& each, int sign) {
    stopping_ += each.state == child_status::stopping ? sign : 0;
    not_running_ += each.state != child_status::running ? sign : 0;
  }

  position last_ = 0;
  std::map<position, child> all_;
  id_map<position> positions_;
  std::set<position> with_orders_;
  std::set<position> in_sequence_;
  std::set<std::pair<instant, position>> down_;
  std::int64_t stopping_ = 0;
  std::int64_t not_running_ = 0;
};

} // namespace troupe::supervision
