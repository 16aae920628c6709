#pragma once

#include <array>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace gputape::importers {

// Hands batches, in order, to a second thread, so that one can be made while another is used. The
// first is used on the caller's thread: most logs end within it.
template <class Batch>
class BatchQueue {
 public:
  explicit BatchQueue(std::function<void(Batch&)> use) : use_(std::move(use)) {}
  BatchQueue(const BatchQueue&) = delete;
  BatchQueue& operator=(const BatchQueue&) = delete;
  ~BatchQueue() { stop(); }

  // The batch to fill next. This and finish() throw what `use` threw.
  Batch& take_free() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return failure_ || sent_ - used_ < batches_.size(); });
    if (failure_) std::rethrow_exception(failure_);
    return batches_[sent_ % batches_.size()];
  }

  void send() {
    if (sent_ == 1) start();
    if (!worker_.joinable()) {
      use_(batches_[sent_ % batches_.size()]);
      used_ = ++sent_;
      return;
    }
    std::unique_lock lock(mutex_);
    ++sent_;
    lock.unlock();
    changed_.notify_one();
  }

  // Waits until all are used.
  void finish() {
    stop();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void start() {
    try {
      worker_ = std::thread([this] { work(); });
    } catch (const std::system_error&) {
      return;  // At a container's limit of threads, the caller does the work.
    }
  }

  void stop() {
    if (!worker_.joinable()) return;
    std::unique_lock lock(mutex_);
    is_stopping_ = true;
    lock.unlock();
    changed_.notify_one();
    worker_.join();
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (!failure_) {
      changed_.wait(lock, [&] { return is_stopping_ || used_ < sent_; });
      if (used_ == sent_) return;
      lock.unlock();
      std::exception_ptr failure;
      try {
        use_(batches_[used_ % batches_.size()]);
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      failure_ = failure;
      ++used_;
      changed_.notify_one();
    }
  }

  std::function<void(Batch&)> use_;
  std::array<Batch, 3> batches_;
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t sent_ = 0;
  size_t used_ = 0;
  bool is_stopping_ = false;
  std::exception_ptr failure_;
  std::thread worker_;
};

}  // namespace gputape::importers
