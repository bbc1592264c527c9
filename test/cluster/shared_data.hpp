/// The dataset that the tests share with another program.
#pragma once

#include <thread>

#include <troupe/data.hpp>

namespace shared_data {

constexpr std::int64_t size = 2000;

inline std::int64_t unhurried(std::int64_t number) {
  if (number % 10 == 0)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  return number;
}

inline auto numbers() { return troupe::data::range(0, size, {.split_size = 25}).map<unhurried>(); }

} // namespace shared_data
