/// Unbalanced Tree Search: nested tasks whose sizes nobody can predict.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

// The one-shot SHA1() of OpenSSL 3 looks its algorithm up on every call.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <troupe/troupe.hpp>

#include "example.hpp"

namespace uts {

struct tree {
  bool geometric = false;
  /// The root's children (binomial), or every node's on average (geometric).
  double b0 = 0;
  /// Geometric: nodes this deep have no children.
  int depth_limit = 0;
  /// Binomial: with probability `q`, a node has `m` children.
  double q = 0;
  int m = 0;
  std::uint32_t seed = 0;
};

constexpr tree t1{.geometric = true, .b0 = 4, .depth_limit = 10, .seed = 19};
constexpr tree t3{.b0 = 2000, .q = 0.124875, .m = 8, .seed = 42};

struct node {
  std::array<unsigned char, SHA_DIGEST_LENGTH> state{};
  int depth = 0;
};

struct census {
  long nodes = 0;
  long leaves = 0;
  int depth = 0;
  example::work_by_node work{};
};

/// The SHA-1 of some bytes, and then a number in big-endian order.
inline node derive(const unsigned char* bytes, std::size_t size, std::uint32_t number, int depth) {
  std::array<unsigned char, SHA_DIGEST_LENGTH + 4> message{};
  std::copy_n(bytes, size, message.begin());
  for (std::size_t i = 0; i < 4; ++i)
    message.at(size + i) = static_cast<unsigned char>(number >> (24 - 8 * i));
  node made{{}, depth};
  SHA_CTX hash;
  SHA1_Init(&hash);
  SHA1_Update(&hash, message.data(), size + 4);
  SHA1_Final(made.state.data(), &hash);
  return made;
}

inline node root_of(const tree& shape) {
  constexpr std::array<unsigned char, 16> zeros{};
  return derive(zeros.data(), zeros.size(), shape.seed, 0);
}

inline int child_count(const tree& shape, const node& parent) {
  std::uint32_t bits = 0;
  for (std::size_t i = 16; i < parent.state.size(); ++i)
    bits = bits << 8U | parent.state[i];
  const double u = (bits & 0x7fffffffU) * 0x1p-31;
  if (!shape.geometric)
    return parent.depth == 0 ? static_cast<int>(shape.b0) : u < shape.q ? shape.m : 0;
  if (parent.depth >= shape.depth_limit)
    return 0;
  return static_cast<int>(std::log(1 - u) / std::log(1 - 1 / (1 + shape.b0)));
}

/// Counts up to `budget` nodes depth first, and leaves the unvisited in `frontier`.
inline census explore(const tree& shape, std::vector<node>& frontier, long budget) {
  census found;
  for (; !frontier.empty() && found.nodes < budget; ++found.nodes) {
    const node parent = frontier.back();
    frontier.pop_back();
    const int children = child_count(shape, parent);
    found.leaves += children == 0 ? 1 : 0;
    found.depth = std::max(found.depth, parent.depth);
    for (int i = 0; i < children; ++i)
      frontier.push_back(derive(parent.state.data(), parent.state.size(),
                                static_cast<std::uint32_t>(i), parent.depth + 1));
  }
  return found;
}

/// Explores for a while, then deals what is left out to child tasks and waits for them.
inline census search(const tree& shape, std::vector<node> frontier) {
  constexpr long budget = 10'000;
  constexpr std::size_t fan_out = 4;
  auto total = explore(shape, frontier, budget);
  total.work[troupe::this_task::node()] = 1;
  std::vector<std::vector<node>> hands(std::min(fan_out, frontier.size()));
  for (std::size_t i = 0; i < frontier.size(); ++i)
    hands[i % hands.size()].push_back(frontier[i]);
  std::vector<troupe::ref<census>> parts;
  parts.reserve(hands.size());
  for (const auto& hand : hands)
    parts.push_back(troupe::submit<search>(shape, hand));
  for (const auto& part : troupe::get(parts)) {
    total.nodes += part.nodes;
    total.leaves += part.leaves;
    total.depth = std::max(total.depth, part.depth);
    example::add(total.work, part.work);
  }
  return total;
}

inline census run(const tree& shape) {
  return troupe::submit<search>(shape, std::vector{root_of(shape)}).get();
}

} // namespace uts
