/// What the tests of the data service share.
#pragma once

#include <future>
#include <numeric>
#include <set>

#include <troupe/data.hpp>
#include <troupe/dispatcher.hpp>

#include "support/test_cluster.hpp"

namespace test {

namespace data = troupe::data;
using integers = std::vector<std::int64_t>;

template <class T> std::vector<T> in_order(std::vector<T> all) {
  std::sort(all.begin(), all.end());
  return all;
}

/// The next so many, or all.
template <class T> std::vector<T> next_of(data::reader<T>& from, std::size_t most = SIZE_MAX) {
  std::vector<T> got;
  while (got.size() < most)
    if (auto each = from.next())
      got.push_back(std::move(*each));
    else
      break;
  return got;
}

template <class T>
std::vector<T> all_of(const data::dataset<T>& elements, const data::read_options& options = {}) {
  auto from = data::read(elements, options);
  return in_order(next_of(from));
}

/// Those below `end`, in order, each so many times.
inline integers counting(std::int64_t end, std::size_t times = 1) {
  integers all;
  for (std::int64_t each = 0; each < end; ++each)
    all.insert(all.end(), times, each);
  return all;
}

inline integers operator+(integers first, const integers& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

template <class Body> std::string failure_of(Body body) {
  const auto problem = thrown<data::failed>(body);
  return to_string(problem.code()) + ": " + problem.what();
}

} // namespace test
