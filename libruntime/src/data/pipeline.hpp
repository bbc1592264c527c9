#pragma once

#include <atomic>

#include "data/recipe.hpp"

namespace troupe::data {

/// Runs a recipe, whole or a split at a time. Thread-safe, and it must outlive its cursors.
///
/// Each step has so many units, of which a split is a run. A step that needs its elements'
/// positions can be split only if every unit of its input is one element, in order. Otherwise it is
/// all one split, so that dynamic sharding never changes which elements there are.
class pipeline {
public:
  /// Its files have been listed. Throws `failed` if this executable lacks a step's code.
  pipeline(recipe whole, std::string node);
  pipeline(const pipeline&) = delete;
  pipeline& operator=(const pipeline&) = delete;

  /// All but `element_layout`, for a recipe whose files have been listed.
  static dataset_metadata metadata_of(const recipe& whole);

  // Their elements go into a `writer`. They throw `failed`, or `task_failed` for a user's step, and
  // give up soon after `stop` is set.
  detail::cursor_ptr open(std::uint64_t epoch, const std::atomic<bool>& stop) const;
  detail::cursor_ptr open(std::uint64_t epoch, const std::atomic<bool>& stop, split_id split) const;

private:
  struct shape {
    std::uint64_t units = 0;
    /// The units in a split.
    std::uint64_t grain = 1;
    /// How often the units are gone through. Zero for without end.
    std::uint64_t passes = 1;
    /// Each unit gives one element.
    bool exact = false;
    bool shuffled = false;
    bool endless = false;
    /// It is one split, though its input has more.
    bool undivided = false;
    std::uint64_t seed = 0;
    std::size_t input = 0;
    std::size_t other = 0;

    bool has_positions() const { return exact && !shuffled && passes == 1; }
    std::uint64_t splits() const;
  };

  struct portion {
    /// Varies the shuffles.
    std::uint64_t salt;
    const std::atomic<bool>* stop;
    bool whole = true;
    std::uint64_t pass = 0;
    std::uint64_t from = 0;
    std::uint64_t to = 0;
  };

  static std::vector<shape> shapes_of(const recipe& whole);
  static shape shape_of_source(const step& source);
  static shape shape_after(const step& next, shape input, const shape& other);
  detail::cursor_ptr open(std::size_t place, portion part) const;
  detail::cursor_ptr open_source(std::size_t place, const portion& part) const;
  detail::cursor_ptr open_code(std::size_t place, const portion& part) const;

  recipe whole_;
  std::string node_;
  std::vector<shape> shapes_;
  std::vector<std::unique_ptr<detail::step_code>> codes_;
};

} // namespace troupe::data
