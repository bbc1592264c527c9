// The two ends of streams and channels.
#include <troupe/detail/follower.hpp>
#include <troupe/errors.hpp>

#include "api/builtins.hpp"
#include "core/text.hpp"

namespace troupe::detail {

using namespace protocol;
using worker::client;
using worker::current_context;

namespace {

void check_element(const writer& element) {
  if (element.size() > limits::stream_element_bytes)
    throw error(
        fmt::format("an element has {} bytes, over the limit of {}; put it, and use its ref",
                    element.size(), format_size(limits::stream_element_bytes)));
}

[[noreturn]] void refuse_rerun(const char* how) {
  // A replay would not know of the first run.
  if (auto* watch = current_context->watch)
    watch->touch("has a stream that its rerun could not repeat");
  throw error(fmt::format("it was rerun, and this time {}, some of which have been read; put what "
                          "may differ between runs in troupe::once, or use a channel",
                          how));
}

} // namespace

keyed new_channel() { return api::new_keyed(builtin::open_channel); }

void send(const handle& channel, writer& element) {
  check_element(element);
  api::write_to(channel, "channel", builtin::send, element);
}

void close(const handle& channel) {
  writer nothing;
  api::write_to(channel, "channel", builtin::close, nothing);
}

std::uint64_t channel_size(const handle& channel) {
  if (channel.get() == nullptr && decoding_depth > 0)
    return 0;
  const auto& found = entry_of(channel, "channel");
  return found.owner->steps.observe(q::channel_size{found.id});
}

handle open_stream(bool for_detached_actor) {
  if (for_detached_actor)
    throw error("a detached actor is a job of its own, and cannot give this one a stream");
  return api::submit_builtin({.does = builtin::open_stream});
}

const ref<void>& follower::request() {
  if (slice_ || (!log_ && decoding_depth > 0))
    return slice_;
  const auto& log = access::target(log_);
  detail::request call;
  if (maker_)
    call.inputs.push_back(&access::target(maker_));
  slice_ = ref<void>(api::submit_builtin({.does = builtin::read,
                                          .target = entry_of(log, "stream or subscription").id,
                                          .position = position_},
                                         &log, std::move(call)));
  slice_start_ = position_;
  return slice_;
}

const std::string* follower::peek() {
  if (elements_.empty())
    elements_ =
        codec::decode<std::vector<std::string>>(open(access::target(request()), std::nullopt).data);
  return elements_.empty() ? nullptr : &elements_.at(position_ - slice_start_);
}

void follower::pop() {
  if (++position_ - slice_start_ < elements_.size())
    return;
  elements_.clear();
  slice_ = {};
}

stream_sink::stream_sink(object_id stream) : stream_(stream) {
  const worker::unwatched own_work;
  const auto& running = *current_context;
  // A method's state depends on all of it, and so may what a task is rerun to put again.
  must_finish_ = running.is_actor || running.finished_before;
  if (running.confined)
    return;
  const auto earlier = client::current()->link.ask(q::feed_stream{stream, running.call});
  sends_ = earlier.is_wanted;
  known_ = earlier.elements;
  known_digest_ = earlier.digest;
}

void stream_sink::add(writer& element) {
  check_element(element);
  if (!sends_)
    return;
  const worker::unwatched own_work;
  auto bytes = worker::take_bytes(element);
  if (position_++ < known_) {
    digest_ = extend_digest(digest_, bytes);
    if (position_ == known_ && digest_ != known_digest_)
      refuse_rerun("yielded other elements");
    return;
  }
  // A ref may stand for a large object, which lives until it is read.
  window_bytes_ += bytes.size() + element.handles.size() * limits::inline_bytes;
  client::current()->send_element({stream_, position_ - 1, std::move(bytes), {}}, element.handles);
  if (!current_context->is_actor &&
      (++window_elements_ == limits::stream_window || window_bytes_ >= limits::stream_window_bytes))
    await_room();
}

void stream_sink::await_room() {
  window_elements_ = window_bytes_ = 0;
  const worker::unrecorded_scope aside(*current_context);
  const auto earlier = std::exchange(
      room_,
      api::submit_builtin({.does = builtin::room, .target = stream_, .position = position_}));
  if (earlier.get() != nullptr)
    open(earlier, std::nullopt);
}

void stream_sink::finish() const {
  if (position_ < known_)
    refuse_rerun("yielded fewer elements");
}

} // namespace troupe::detail
