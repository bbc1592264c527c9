/// A state with each kind of value whose bytes have changed since version 1 of checkpoints.
#pragma once

#include <map>
#include <memory>
#include <queue>
#include <set>
#include <unordered_map>

#include <cereal/types/base_class.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/polymorphic.hpp>
#include <cereal/types/unordered_map.hpp>
#include <cereal/types/vector.hpp>

namespace version_1 {

struct order {
  bool descending = false;
  bool operator()(int a, int b) const { return descending ? b < a : a < b; }
};

struct counts : std::vector<long> {};

struct freely_saved : std::vector<short> {};
template <class Archive> void serialize(Archive& archive, freely_saved& own) { archive(own.at(0)); }

struct animal {
  virtual ~animal() = default;
  int legs = 0;
  template <class Archive> void serialize(Archive& archive, std::uint32_t) { archive(legs); }
};

struct zoo : std::vector<double> {
  std::shared_ptr<int> keeper;
  std::unordered_map<int, std::shared_ptr<animal>> cages;
  std::optional<std::weak_ptr<animal>> favourite;

  template <class Archive> void serialize(Archive& archive) {
    archive(keeper, cereal::base_class<std::vector<double>>(this), cages, favourite);
  }
};

struct state {
  std::vector<std::shared_ptr<long>> pointers;
  std::set<int, order> sorted;
  std::priority_queue<int, std::vector<int>, order> queue;
  std::unordered_map<int, int> hashed;
  long double sum = 0;
  char unaligning = 0;
  counts counted;
  freely_saved saved;
  std::vector<animal> herd;
  zoo park;
};

} // namespace version_1

CEREAL_SPECIALIZE_FOR_ALL_ARCHIVES(version_1::zoo, cereal::specialization::member_serialize)
