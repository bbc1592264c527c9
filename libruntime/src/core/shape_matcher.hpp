#pragma once

#include <map>
#include <set>

#include "core/shape_table.hpp"

namespace troupe::detail {

/// What reading a state changes in it.
struct shape_changes {
  /// Such as "adds wallet::fee".
  std::set<std::string> all;
  /// Such as "wallet::motto".
  std::set<std::string> dropped_fields;
};

/// Decides how the shapes that a state was stored with are read as this program's.
class shape_matcher {
public:
  /// Throws `error` for a table that no program has written.
  explicit shape_matcher(std::vector<stored_shape> stored);

  /// For the state itself. Throws `error`, which names the field that cannot be read.
  const shape_match& match_state(const shape& own);
  /// For a value inside a type's own functions, which is known only by its type's name. Null if
  /// that was not stored.
  const shape_match* match_by_name(const shape& own);
  /// For a structure there that has another name now. Throws `error` unless one order of those
  /// fields was stored.
  const shape_match& match_by_fields(const shape& own);

  const stored_shape& operator[](std::uint32_t place) const { return stored_[place]; }
  const stored_shape* find(const std::type_info& type) const;
  bool has_own_code(std::uint32_t place) const;

  const shape_changes& changes() const { return found_.changes; }

private:
  /// Where a type stands, which decides whether it may have another name.
  enum class position : std::uint8_t { by_itself, among_others, migrated };

  struct findings {
    /// By the stored shape, this program's, and whether it is `among_others`.
    std::map<std::tuple<std::uint32_t, const shape*, bool>, const shape_match*> matches;
    /// Those that have `differences`.
    std::set<const shape_match*> inexact;
    shape_changes changes;
    /// How many fields have been added, removed or widened.
    std::size_t differences = 0;
  };

  /// `where` names the field. These throw `error`.
  const shape_match& match(std::uint32_t place, const shape& own, const std::string& where,
                           position at);
  void match_directly(shape_match& made, const stored_shape& old, const shape& own,
                      const std::string& where, position at);
  void match_fields(shape_match& made, const stored_shape& old, const shape& own);
  /// Runs `attempt`, and undoes it unless it succeeds with no `differences`.
  template <class Attempt> bool fits_exactly(Attempt attempt);

  std::vector<stored_shape> stored_;
  std::map<std::string, std::uint32_t, std::less<>> by_name_;
  std::vector<std::unique_ptr<shape_match>> made_;
  findings found_;
  /// What is being matched goes to a `migrate`.
  bool migrates_ = false;
};

} // namespace troupe::detail
