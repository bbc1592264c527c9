// The supervisors as CAF actors. A handle never crosses a link, so each incarnation of a child has
// a stand-in here, which its supervisor monitors, and which exits when and as the child does.
#include "supervision/supervisor_actor.hpp"

#include <map>

#include "net/service.hpp"
#include "supervision/root.hpp"
#include "supervision/supervisor.hpp"

namespace troupe::supervision {
namespace {

using namespace protocol;

using stand_in_actor = caf::typed_actor<caf::reacts_to<std::string>>;
using branch_actor =
    caf::typed_actor<takes<to_supervisors>, caf::reacts_to<caf::strong_actor_ptr>, takes_time>;

constexpr auto child_exit = caf::atom("child");

/// Runs a timer only while a state machine is waiting, as most never are.
template <class Interface> class timed_service : public net::service<Interface> {
public:
  using net::service<Interface>::service;
  void on_exit() override { ticker_.reset(); }

protected:
  void tick_if(bool waiting) {
    if (!waiting) {
      ticker_.reset();
    } else if (!ticker_) {
      ticker_ = this->make_ticker();
      ticker_->set_period(std::chrono::milliseconds(5));
    }
  }

private:
  std::unique_ptr<net::timer> ticker_;
};

class stand_in final : public net::service<stand_in_actor> {
public:
  using service::service;

  /// Takes an encoded `child_exited`.
  behavior_type make_behavior() override {
    return {[this](std::string& exit) {
      quit(caf::error(1, child_exit, caf::make_message(std::move(exit))));
    }};
  }
};

class branch final : public timed_service<branch_actor> {
public:
  branch(caf::actor_config& settings, net::network& owner, supervisor_made made)
      : timed_service(settings, owner), state_(std::move(made)) {
    set_down_handler([this](const caf::down_msg& down) {
      if (down.reason.category() == child_exit)
        state_.on(codec::decode<child_exited>(down.reason.context().get_as<std::string>(0)),
                  steady_clock::now());
      flush();
    });
  }

  behavior_type make_behavior() override {
    return {[this](const batch<to_supervisors>& message) {
              read(message, [this](const auto& record) {
                if constexpr (requires { state_.on(record, instant()); })
                  state_.on(record, steady_clock::now());
              });
              flush();
            },
            [this](const caf::strong_actor_ptr& child) { monitor(child); },
            [this](tick) {
              state_.tick(steady_clock::now());
              flush();
            }};
  }

private:
  void flush() {
    net.send(link_id::self, state_.out);
    tick_if(state_.waiting());
  }

  supervisor state_;
};

/// The root, which also passes on what the tracker and the other supervisors say to each other.
class trunk final : public timed_service<supervision_actor> {
public:
  using timed_service::timed_service;

  behavior_type make_behavior() override {
    return {[this](const batch<to_supervisors>& message) {
              read(message, [this](const auto& record) { this->on(record); });
              flush();
            },
            [](link_lost) {},
            [this](tick) {
              root_.tick(steady_clock::now());
              flush();
            }};
  }

  void on_exit() override {
    for (const auto& [id, each] : std::exchange(children_, {}))
      if (each.incarnation)
        net::end_actor(each.incarnation);
    for (const auto& [id, each] : std::exchange(branches_, {}))
      net::end_actor(each);
    timed_service::on_exit();
  }

private:
  struct child {
    actor_id supervisor;
    /// Null while it is down.
    stand_in_actor incarnation;
  };

  void flush() {
    net.send(link_id::self, root_.out);
    net.send(link_id::self, to_tracker_);
    tick_if(root_.waiting());
  }

  template <class Record> bool tell(actor_id supervisor, const Record& record) {
    const auto found = branches_.find(supervisor);
    if (found == branches_.end())
      return false;
    outbox<to_supervisors> one;
    one.add(record);
    one.drain([&](batch<to_supervisors> message) { send(found->second, std::move(message)); });
    return true;
  }

  void incarnate(child& each) {
    const auto parent = branches_.find(each.supervisor);
    if (each.incarnation || parent == branches_.end())
      return;
    each.incarnation = net::spawn_beside<stand_in>(net);
    send(parent->second, caf::actor_cast<caf::strong_actor_ptr>(each.incarnation));
  }

  void on(const supervisor_made& record) {
    const auto made = branches_[record.who.child] = net::spawn_beside<branch>(net, record);
    net::guard(net, made, "a supervisor");
    if (record.who.supervisor != actor_id{})
      on(child_added{record.who});
  }

  void on(const child_added& record) {
    if (!tell(record.who.supervisor, record))
      return end_orphan(record.who.child);
    incarnate(children_[record.who.child] = {record.who.supervisor, {}});
  }

  void on(const child_started& record) {
    if (record.who.supervisor == actor_id{})
      root_.on(record, steady_clock::now());
    else
      tell(record.who.supervisor, record);
  }

  void on(const child_exited& record) {
    if (record.who.supervisor == actor_id{})
      return root_.on(record, steady_clock::now());
    const auto found = children_.find(record.who.child);
    if (found == children_.end())
      return;
    if (const auto incarnation = std::exchange(found->second.incarnation, stand_in_actor()))
      send(incarnation, codec::encode(record));
    else
      tell(record.who.supervisor, record);
    if (record.gone)
      children_.erase(found);
  }

  void on(const child_order& record) {
    const auto found = children_.find(record.child);
    if (found != children_.end() &&
        (record.what == command::start || record.what == command::drain))
      incarnate(found->second);
    if (!tell(record.child, record))
      to_tracker_.add(record);
  }

  void on(const supervisor_ended& record) {
    to_tracker_.add(record);
    if (const auto ended = branches_.extract(record.id))
      net::end_actor(ended.mapped());
    // Children that were added as it ended.
    for (const auto& [id, each] : children_)
      if (each.supervisor == record.id)
        end_orphan(id);
  }

  static void on(const log_line& record) { observe::write_log(record.severity, record.text); }

  void end_orphan(actor_id id) {
    on(child_order{
        id,
        command::end,
        {.kind = failure_kind::actor_died, .text = "was stopped, as its supervisor has ended"}});
  }

  root root_;
  outbox<to_home> to_tracker_;
  std::map<actor_id, branch_actor> branches_;
  std::map<actor_id, child> children_;
};

} // namespace

void start_supervision(net::network& net) {
  net::start_service<trunk, to_supervisors>(net, "the root supervisor");
}

} // namespace troupe::supervision
