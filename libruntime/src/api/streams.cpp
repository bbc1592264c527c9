// The two ends of streams and channels.
#include <troupe/detail/follower.hpp>
#include <troupe/errors.hpp>

#include "api/builtins.hpp"
#include "core/text.hpp"
#include "protocol/address.hpp"
#include "protocol/portable.hpp"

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

void require_own_channel(const handle& channel) {
  if (!is_durable(channel.id()) || decoding_depth > 0 ||
      (current_context != nullptr && current_context->holds_steps &&
       *current_context->durable == channel.address()))
    return;
  throw error("only a durable actor's own methods can send to its channel, or close it");
}

handle read_from(const handle& log, std::uint64_t position, request call = {}) {
  const auto id = entry_of(log, "stream or subscription").id;
  if (is_durable(id))
    call.arguments.own = codec::encode(portable_arguments{std::string(log.address())});
  return api::submit_builtin({.does = builtin::read, .target = id, .position = position}, &log,
                             std::move(call));
}

} // namespace

keyed new_channel() {
  if (current_context == nullptr || !current_context->holds_steps)
    return api::new_keyed(builtin::open_channel);
  // One that is made as a state is read stands only if that lacks the field.
  const auto self = client::current();
  const auto fresh = [] { return random_id().high; };
  const auto number =
      decoding_depth > 0
          ? fresh()
          : self->steps.observe<std::uint64_t>(worker::observation::question, 0, fresh);
  const auto& address = *current_context->durable;
  return {self->adopt({number, channel_key_mark}, address),
          self->adopt({number, channel_mark}, address)};
}

void send(const handle& channel, writer& element) {
  check_element(element);
  require_own_channel(channel);
  if (is_durable(channel.id()) && !std::ranges::all_of(element.handles, is_durable, &handle::id))
    throw error(std::string("an element of a durable actor's channel ") + holds_a_ref);
  api::write_to(channel, "channel", builtin::send, element);
}

void close(const handle& channel) {
  require_own_channel(channel);
  writer nothing;
  api::write_to(channel, "channel", builtin::close, nothing);
}

std::uint64_t channel_size(const handle& channel) {
  if (api::is_inert(channel))
    return 0;
  const auto& found = entry_of(channel, "channel");
  if (is_durable(found.id))
    return codec::decode<std::uint64_t>(
        open(read_from(channel, channel_read::size), std::nullopt).data);
  return found.owner->steps.observe(q::channel_size{found.id});
}

handle open_stream(bool for_durable_actor) {
  if (for_durable_actor)
    throw error("a durable actor cannot give a stream; keep a channel, and give a subscription");
  return api::submit_builtin({.does = builtin::open_stream});
}

const ref<void>& follower::request() {
  if (slice_ || api::is_inert(access::target(log_)))
    return slice_;
  detail::request call;
  if (maker_)
    call.inputs.push_back(&access::target(maker_));
  slice_ = ref<void>(read_from(access::target(log_), position_, std::move(call)));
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
