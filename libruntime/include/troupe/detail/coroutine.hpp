/// The untyped core of `async`: a chain of coroutines, of which the innermost runs or waits.
#pragma once

#include <coroutine>
#include <exception>
#include <functional>
#include <utility>

#include <troupe/detail/handle.hpp>

namespace troupe::detail {

class coroutine;

/// The part of a coroutine's promise that does not depend on its result.
class coroutine_link {
public:
  coroutine_link* root = this;
  /// Both are null for the root. The owner is in the parent's frame.
  coroutine_link* parent = nullptr;
  coroutine* owner = nullptr;
  std::exception_ptr thrown;
  /// In the root: which of the chain goes on, and the ref that it wants first, if any.
  coroutine_link* next = this;
  const handle* awaited = nullptr;

  struct first_suspension : std::suspend_always {
    explicit first_suspension(coroutine_link& own) : link(&own) {}
    template <class Promise> void await_suspend(std::coroutine_handle<Promise> frame) const {
      link->frame_ = frame;
      link->table_ = std::coroutine_handle<Promise>::from_promise(static_cast<Promise&>(*link));
    }
    coroutine_link* link;
  };
  first_suspension initial_suspend() { return first_suspension(*this); }
  void unhandled_exception() { thrown = std::current_exception(); }

  void resume() const { frame_ == table_ ? frame_.resume() : call_misplaced(0); }
  void destroy() const { frame_ == table_ ? frame_.destroy() : call_misplaced(1); }

private:
  /// For a coroutine that has `if (co_await x)` and no variable, g++ 12 puts the condition at the
  /// start of the frame, where a handle looks for the functions that resume and destroy it. Those
  /// are still just ahead of the promise.
  void call_misplaced(int function) const {
    static_cast<void (**)(void*)>(table_.address())[function](frame_.address());
  }

  std::coroutine_handle<> frame_;
  std::coroutine_handle<> table_;
};

/// Owns a coroutine's frame.
class coroutine {
public:
  coroutine() = default;
  explicit coroutine(coroutine_link& link) : link_(&link) {}
  coroutine(coroutine&& other) noexcept : link_(std::exchange(other.link_, nullptr)) {}
  coroutine& operator=(coroutine other) noexcept {
    std::swap(link_, other.link_);
    return *this;
  }
  ~coroutine() {
    if (link_ == nullptr)
      return;
    // A chain that waits goes from its innermost end, so that no depth can fill the stack.
    for (auto* inner = link_->next; inner != nullptr && inner != link_;) {
      inner->owner->link_ = nullptr;
      std::exchange(inner, inner->parent)->destroy();
    }
    link_->destroy();
  }

  explicit operator bool() const { return link_ != nullptr; }
  coroutine_link& link() const { return *link_; }

  /// Runs the chain until it awaits a ref, which it gives. If that is not ready by the next call,
  /// the thread blocks for it. At the end it gives null, or throws what the root has thrown.
  const handle* advance() {
    // One resumes another only from here, so that no depth of them can fill the stack.
    for (link_->awaited = nullptr; link_->next != nullptr && link_->awaited == nullptr;)
      std::exchange(link_->next, nullptr)->resume();
    if (link_->thrown)
      std::rethrow_exception(link_->thrown);
    return link_->awaited;
  }

  /// Has it run next, as the innermost of another's chain.
  void run_under(coroutine_link& parent) {
    link_->parent = &parent;
    link_->owner = this;
    link_->root = parent.root;
    parent.root->next = link_;
  }

private:
  coroutine_link* link_ = nullptr;
};

[[noreturn]] void throw_spent(const char* what);
void start_coroutine(coroutine root, std::function<void(std::function<void()>)> post);

} // namespace troupe::detail
