/// What a worker has produced and not yet handed out, and the rules for who gets it. An output
/// buffer does no I/O and reads no clock.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "data/words.hpp"

namespace troupe::data {

/// A chunk ends once it has reached `bytes` or `elements`.
struct chunk_limit {
  std::size_t bytes = limits::chunk_bytes;
  std::uint64_t elements = limits::chunk_bytes;
  /// Of any one element.
  std::size_t element_bytes = limits::element_bytes;
};

class output_buffer {
public:
  virtual ~output_buffer() = default;

  virtual chunk_limit limit() const { return {}; }
  virtual bool has_room() const = 0;
  virtual void add(chunk more) = 0;
  /// Nothing more will be added. Those who ask get `why`, after what there is.
  void close(chunk why) { ending = std::move(why); }
  /// Whether its producer has nothing to work on.
  void set_starved(bool value) { starved = value; }

  /// Empty if the fetch must wait. Asking again does no harm.
  virtual std::optional<chunk> serve(const fetch& wish, instant now) = 0;
  /// Its end has come, and every element is known to have arrived.
  virtual bool is_spent() const { return false; }
  virtual void forget_clients(const std::function<bool(client_id)>& /*is_gone*/) {}

protected:
  std::optional<chunk> ending;
  bool starved = false;
};

/// Each chunk goes to the first client that asks.
std::unique_ptr<output_buffer> make_queue();

/// In each round, all consumers get one element each. A worker that is `leaving` has them remove
/// its task instead, at the first round that they are all in.
std::unique_ptr<output_buffer> make_rounds(int consumers, bool leaving);

/// Every trainer gets every chunk, unless it has been evicted. The newest `bytes` are kept.
std::unique_ptr<output_buffer> make_cache(std::uint64_t bytes);

} // namespace troupe::data
