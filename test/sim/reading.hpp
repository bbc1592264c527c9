#pragma once

#include <map>

#include "data/element_reader.hpp"
#include "data/recipe.hpp"
#include "sim/data_site.hpp"
#include "sim/referee.hpp"

namespace sim {

/// One data job: the product's workers on every node, some of which are killed, and its readers, of
/// which one may leave early or die. Each element must come exactly once for each repetition, but
/// for those that a dead reader had. In coordinated reads, each consumer must get its own of each
/// round.
class reading {
public:
  static troupe::data::service_config rules_for(dice& choice, int nodes);

  reading(dice choice, cluster& around, const allowance& faults);

  /// What must still happen, or nothing.
  std::string unfinished() const;

private:
  enum class manner { dynamic, fixed_shards, rounds };
  enum class mishap { none, leaving, death };

  void plan();
  void tend_workers();
  void start_worker(std::size_t node, std::size_t runs_on);
  void start_reader(int number);
  troupe::data::element_reader& open(data_site& own, int number);
  void read(data_site& own, int number);
  void take(int reader, const std::vector<std::int64_t>& batch);
  void conclude();

  dice choice_;
  cluster& around_;
  const allowance& faults_;
  manner manner_ = choice_.pick(
      {manner::dynamic, manner::dynamic, manner::dynamic, manner::fixed_shards, manner::rounds});
  int readers_ = manner_ == manner::fixed_shards ? 1 : choice_.between(1, 3);
  /// It befalls the last reader, after so many batches.
  mishap mishap_ = manner_ == manner::dynamic && readers_ > 1
                       ? choice_.pick({mishap::none, mishap::leaving, mishap::death})
                       : mishap::none;
  int fatal_batch_ = choice_.between(1, 10);
  int kills_on_reading_ = choice_.between(0, 6);
  std::size_t rounds_ = static_cast<std::size_t>(choice_.between(1, 60));
  troupe::data::recipe recipe_;

  /// Every worker that there has been, and the latest for each node, with the node that it is on.
  std::vector<data_site*> workers_;
  std::map<std::size_t, std::pair<data_site*, std::size_t>> serving_;
  std::map<std::size_t, instant> last_alive_;
  bool any_restarted_ = false;

  /// How often each number is yet to come, and how often a dead reader had it.
  std::map<std::int64_t, int> owed_;
  std::map<std::int64_t, int> spare_;
  std::map<int, std::vector<std::int64_t>> consumed_;
  std::vector<data_site*> sites_;
  int playing_ = readers_;
  bool excused_ = false;
};

} // namespace sim
