/// The right-looking tiled Cholesky factorisation: a task for each kernel, and a ref for each tile.
#pragma once

#include <numeric>

#include <troupe/troupe.hpp>

#include "tiles.hpp"

namespace cholesky {

/// Gives the log-determinant. `side` divides `order`.
inline double run(int order, int side) {
  using troupe::submit;
  const auto count = static_cast<std::size_t>(order / side);
  std::vector<std::vector<troupe::ref<tiles::tile>>> a(count);
  for (std::size_t i = 0; i < count; ++i)
    for (std::size_t j = 0; j <= i; ++j)
      a[i].push_back(submit<tiles::make>(side, static_cast<int>(i), static_cast<int>(j)));
  std::vector<troupe::ref<double>> shares;
  for (std::size_t k = 0; k < count; ++k) {
    a[k][k] = submit<tiles::factor>(a[k][k]);
    shares.push_back(submit<tiles::log_determinant>(a[k][k]));
    for (std::size_t i = k + 1; i < count; ++i)
      a[i][k] = submit<tiles::solve>(a[k][k], a[i][k]);
    for (std::size_t i = k + 1; i < count; ++i) {
      for (std::size_t j = k + 1; j < i; ++j)
        a[i][j] = submit<tiles::update>(a[i][k], a[j][k], a[i][j]);
      a[i][i] = submit<tiles::update_diagonal>(a[i][k], a[i][i]);
    }
  }
  const auto all = troupe::get(shares);
  return std::accumulate(all.begin(), all.end(), 0.0);
}

} // namespace cholesky
