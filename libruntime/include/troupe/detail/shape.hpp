/// Describes a type with the names of its fields. A state that outlives its program is stored with
/// its shapes, so that a later program can match them with its own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <typeinfo>
#include <vector>

#include <troupe/detail/buffer.hpp>

namespace troupe::detail {

/// These letters are stored.
enum class shape_kind : char {
  // `detail` is the size.
  signed_integer = 'i',
  unsigned_integer = 'u',
  floating = 'f',
  /// `detail` is its size, and `unsigned_enumeration` if it is that.
  enumeration = 'e',
  /// It has no parts, and is read only as the same type. `detail` is its layout.
  atom = 'a',
  /// Its own functions write it. `detail` is 1 if they take a version.
  own_code = 'o',
  /// Its parts are its fields.
  structure = 's',
  /// A standard template, over its parts. `detail` is an array's length.
  wrapper = 'w',
  variant = 'v',
};

constexpr std::uint64_t unsigned_enumeration = 0x100;

/// For a type whose values differ in their number of bytes.
constexpr std::uint64_t variable_size = UINT64_MAX;

struct shape;

struct shape_part {
  const shape& (*of)();
  /// For a field: a compiler's description of its address, from which its name is cut.
  const char* label = nullptr;
};

struct shape {
  shape_kind kind;
  const std::type_info* type;
  std::uint64_t detail = 0;
  std::uint64_t size = variable_size;
  std::span<const shape_part> parts{};
  /// What its `migrate` takes, if it has one.
  const shape& (*earlier)() = nullptr;
  /// It has a member of that name, even if that is private, overloaded or takes something else.
  bool names_migrate = false;
  /// One of its own fields may be `mutable`.
  bool has_mutable = false;
};

/// Has the value that is being written be stored with that shape, and those of its parts.
void note_shape(shape_table& table, const shape& added);

/// How the bytes of a stored shape are read as one of this program's.
struct shape_match {
  struct part {
    /// Null for a field that has been removed.
    const shape_match* match;
    /// For a field: its place in this program's structure.
    std::size_t field;
    /// The stored shape's place in its table.
    std::uint32_t stored;
  };

  const std::type_info* own;
  shape_kind stored_kind;
  std::uint64_t stored_size;
  /// In the stored order.
  std::vector<part> parts{};
  bool widens = false;
  /// Its one part is to be read, and given to `migrate`.
  bool migrates = false;
};

/// While it lives, the reader is inside a value of that shape.
class shape_scope {
public:
  /// Null if the value is to be read as its type says. Throws `error` if it cannot be read.
  const shape_match* match;

  shape_scope(reader& in, const shape& own);
  shape_scope(const shape_scope&) = delete;
  shape_scope& operator=(const shape_scope&) = delete;
  ~shape_scope() {
    in_.inside = outer_;
    in_.next_part = next_part_;
  }

private:
  reader& in_;
  const shape_match* outer_;
  std::size_t next_part_;
};

struct field_reader {
  void* field;
  void (*read)(reader& in, void* field);
};

/// Reads the structure that the reader is inside. `fields` are in the order of `own.parts`.
void read_fields(reader& in, const shape& own, std::span<const field_reader> fields);
/// Reads a number of the stored type.
long double read_narrower(reader& in, const shape_match& number);
/// Whether that type's own functions took no version when its value was stored.
bool was_stored_without_version(const reader& in, const std::type_info& type);

} // namespace troupe::detail
