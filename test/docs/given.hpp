/// What the manual's shorter samples take for granted.
#pragma once

#include <cassert>
#include <cmath>
#include <deque>
#include <fstream>
#include <iostream>
#include <random>
#include <ranges>

#include <nlohmann/json.hpp>

#include <troupe/data.hpp>
#include <troupe/testing.hpp>
#include <troupe/troupe.hpp>

using namespace std::chrono_literals;
namespace data = troupe::data;

struct counter {
  long total = 0;
  long add(long n);
  void reset();
};
using tally = counter;

struct account {
  long balance = 0;
};
struct teller {
  troupe::actor<account> savings;
};
struct model {
  long steps = 0;
};

namespace gateway {
std::string charge(const std::string& card, long cents, const std::string& key);
std::string look_up(const std::string& key);
} // namespace gateway

extern int verbosity;
extern std::string model_path;
void load_model(const std::string& path);

long square(long x);
long prepare(int batch);
void learn(const std::vector<std::int64_t>& batch);
extern const decltype(data::range(1).batch(1)) samples;
