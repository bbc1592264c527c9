#pragma once

#include "scheduler/node_context.hpp"

namespace troupe::scheduler {

/// The objects that the node's clients and tasks hold or wait for: their values, their blocks in
/// the store, and the fetches of those that are elsewhere.
class object_cache {
public:
  /// The tasks that have waited for a fetch, and why it has failed, if so.
  struct ended_fetch {
    std::vector<task_id> tasks{};
    protocol::value_ptr loss{};
    /// The object has a copy, which another node might get.
    bool only_here = false;
    std::uint64_t size = 0;
  };

  explicit object_cache(node_context& node) : node_(node) {}

  static void on(client& from, protocol::hold&& record) {
    add_holder(entry_for(*from.owner, record.id, false), from);
  }
  static void on(client& from, protocol::release&& record);
  static void on(client& from, protocol::watch&& record);
  void on(client& from, protocol::reproduced&& record);
  void on(client& from, protocol::question<protocol::allocate>&& asked);
  void on(client& from, protocol::question<protocol::allocate_spares>&& asked);
  void on(client& from, protocol::question<protocol::map_object>&& asked);
  static void on(client& from, protocol::unpin&& record);
  static void on(job& from, protocol::resolved&& record) {
    resolve(from, record.id, record.contents, nullptr);
  }
  static void on(job& from, protocol::orphaned&& record);
  void on(job&, protocol::drop&& record) { node_.store.drop(record.id, record.serial); }
  static void on(job& from, protocol::replicate_object&& record);
  void on(job& from, protocol::alias_object&& record);
  void put(client& from, const protocol::put& record);

  /// `implied` says that the record which causes this tells the tracker of the hold.
  static entry& entry_for(job& owner, object_id id, bool implied);
  static entry::holder& add_holder(entry& object, client& by);
  static void want(job& owner, object_id id, entry& object);
  static void forget_if_unused(job& owner, object_id id, const entry& object);
  static void release_all(client& gone);
  /// `knows` is a client that has settled the object for itself.
  static void resolve(job& owner, object_id id, const protocol::value_ptr& contents,
                      const client* knows);
  /// Publishes a block that a client has written, if the value is stored.
  protocol::copy_serial seal(client& writer, object_id id, const protocol::value_ptr& contents,
                             store::block_address block);
  bool is_here(object_id id, const protocol::value_ptr& contents) const {
    return !is_stored(contents) || node_.store.find(id) != nullptr;
  }

  static fetch& start_fetch(job& owner, object_id id, std::uint64_t size, std::uint64_t digest);
  /// Neither gives a task while the fetch goes on. `scheduler::pulled` explains the parameters.
  ended_fetch located(job& owner, const protocol::located& record);
  ended_fetch pulled(job& owner, object_id id, store::block_ptr written, const std::string& problem,
                     bool hopeless);

private:
  static void grant(client& to, std::uint64_t token, const store::block_ptr& block,
                    const protocol::value_ptr& failed, bool only_here = false);
  void grant_read(client& to, std::uint64_t token, object_id id);
  ended_fetch end_fetch(job& owner, object_id id, const protocol::value_ptr& loss,
                        bool only_here = false);

  node_context& node_;
};

} // namespace troupe::scheduler
