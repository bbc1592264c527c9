#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "lineage/records/node_set.hpp"

namespace troupe::lineage {

/// The pulls of one object that are under way. A node passes an object on as it receives it, so
/// with two readers each, any number of nodes take about twice the time of one.
class broadcast_tree {
public:
  bool empty() const { return pulls_.empty(); }

  /// Gives the node that `reader` is to pull from: one of `holders`, which is not empty, or else
  /// an earlier reader.
  node_index add(node_index reader, std::span<const node_index> holders) {
    remove(reader);
    std::vector<node_index> sources(holders.begin(), holders.end());
    std::vector<std::size_t> readers_of;
    for (const auto& each : pulls_) {
      sources.push_back(each.reader);
      readers_of.resize(std::max<std::size_t>(readers_of.size(), each.source + 1));
      ++readers_of[each.source];
    }
    const auto load_of = [&](node_index node) {
      return node < readers_of.size() ? readers_of[node] : 0;
    };
    auto source = *std::ranges::min_element(holders, {}, load_of);
    // There are more sources than pulls, so one has room.
    if (load_of(source) >= fan_out)
      source = *std::ranges::find_if(sources, [&](auto each) { return load_of(each) < fan_out; });
    pulls_.push_back({reader, source});
    return source;
  }

  /// That node has its copy, which its readers go on pulling.
  void finish(node_index reader) {
    std::erase_if(pulls_, [&](const pull& each) { return each.reader == reader; });
  }

  /// That node is lost, or its pull has failed. So will those of all the nodes below it.
  void remove(node_index node) {
    std::vector failed{node};
    std::erase_if(pulls_, [&](const pull& each) {
      const bool fails = each.reader == node || std::ranges::count(failed, each.source) > 0;
      if (fails)
        failed.push_back(each.reader);
      return fails;
    });
  }

  /// As `remove`, and its source too if that has no whole copy, as it may have given up in silence.
  void fail(node_index reader) {
    const auto own = std::ranges::find(pulls_, reader, &pull::reader);
    const bool was_relayed =
        own != pulls_.end() && std::ranges::count(pulls_, own->source, &pull::reader) > 0;
    remove(was_relayed ? own->source : reader);
  }

private:
  static constexpr std::size_t fan_out = 2;

  struct pull {
    node_index reader;
    node_index source;
  };

  /// Each comes after that of its source.
  std::vector<pull> pulls_;
};

} // namespace troupe::lineage
