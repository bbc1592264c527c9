// The examples' jobs. Beside the same code on plain threads, rates are runs a second.
#include <atomic>
#include <climits>
#include <future>

#include "cases.hpp"
#include "ep.hpp"
#include "ring.hpp"
#include "skynet.hpp"
#include "usage.hpp"
#include "uts.hpp"

namespace bench {
namespace {

long ep_on_threads(int pair_bits, int threads) {
  std::atomic<long> next = 0;
  std::vector<std::future<ep::sums>> parts;
  parts.reserve(static_cast<std::size_t>(threads));
  for (int i = 0; i < threads; ++i)
    parts.push_back(std::async(std::launch::async, [&] {
      ep::sums part;
      for (long batch = next++; batch < (1L << (pair_bits - ep::batch_bits)); batch = next++)
        part.add(ep::gaussian_sums(batch));
      return part;
    }));
  ep::sums total;
  for (auto& part : parts)
    total.add(part.get());
  // The sums are used, or the compiler would leave out most of the work.
  require(std::isfinite(total.x + total.y));
  return total.accepted;
}

void uts_tree(const uts::tree& shape, long nodes, const std::string& name) {
  constexpr int samples = 21;
  const auto alone = [&] {
    std::vector frontier{uts::root_of(shape)};
    require(uts::explore(shape, frontier, LONG_MAX).nodes == nodes);
  };
  // What sharing the work at no cost would give, on cores that may slow each other down.
  const int cpus = troupe::nodes().front().cpus;
  const auto on_each_core = [&] {
    std::vector<std::future<void>> copies(static_cast<std::size_t>(cpus));
    for (auto& each : copies)
      each = std::async(std::launch::async, alone);
    for (auto& each : copies)
      each.get();
  };
  measure(1,
          {{name.c_str(), [&] { require(uts::run(shape).nodes == nodes); }},
           {(name + "_thread").c_str(), alone},
           {(name + "_cores").c_str(), on_each_core, cpus}},
          samples);
}

} // namespace

void ep_class_a() {
  constexpr int pair_bits = 28;
  constexpr long accepted = 210'832'767;
  // The two differ by less than one sample does from the next.
  constexpr int samples = 21;
  const int cpus = troupe::nodes().front().cpus;
  measure(1,
          {{"ep", [] { require(ep::run(pair_bits).accepted == accepted); }},
           {"ep_threads", [&] { require(ep_on_threads(pair_bits, cpus) == accepted); }}},
          samples);
}

void uts_trees() {
  uts_tree(uts::t1, 4'130'071, "uts_t1");
  uts_tree(uts::t3, 4'112'897, "uts_t3");
}

void token_ring() {
  constexpr long hops = 1'000'000;
  const auto go_round = [] { require(ring::run(100, hops) == hops); };
  measure(hops, {{"ring", with_driver_cost("ring", hops, go_round)}});
}

void skynet_tree() {
  constexpr long all_actors = 111'111;
  const auto grow = [] { require(skynet::run(100'000) == 4'999'950'000); };
  measure(all_actors, {{"skynet", with_driver_cost("skynet", all_actors, grow)}});
}

} // namespace bench
