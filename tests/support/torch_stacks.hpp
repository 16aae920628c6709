#pragma once

// Stacks as PyTorch jobs have them.

#include "model/stacks.hpp"

namespace gputape {

inline Frame own_frame(std::string function, int line, std::string call = "") {
  return {"/home/ann/train.py", std::move(function), line, std::move(call)};
}

inline Frame package_frame(const std::string& path, std::string function, std::string call = "") {
  return {"/env/lib/python3.12/site-packages/" + path, std::move(function), 7, std::move(call)};
}

inline Frame python_frame(const std::string& path, std::string function, std::string call = "") {
  return {"/env/lib/python3.12/" + path, std::move(function), 7, std::move(call)};
}

// Those frames, called from that line of the training loop.
inline Stack below_loop(int line, Stack inner) {
  inner.insert(inner.end(), {own_frame("train", line), own_frame("<module>", 99)});
  return inner;
}

inline Stack in_loop(int line, std::string call = "") {
  return {own_frame("train", line, std::move(call)), own_frame("<module>", 99)};
}

inline Stack in_transform() {
  return below_loop(40, {own_frame("augment", 12), own_frame("__getitem__", 18),
                         package_frame("torch/utils/data/_utils/fetch.py", "fetch"),
                         package_frame("torch/utils/data/dataloader.py", "__next__")});
}

inline Stack waiting_for_workers() {
  return below_loop(40, {python_frame("selectors.py", "select", "poll"),
                         python_frame("multiprocessing/queues.py", "get"),
                         package_frame("torch/utils/data/dataloader.py", "__next__")});
}

// A forked worker has its parent's frames above its own.
inline Stack in_worker(Stack inner) {
  inner.insert(inner.end(), {package_frame("torch/utils/data/_utils/worker.py", "_worker_loop"),
                             python_frame("multiprocessing/process.py", "_bootstrap"),
                             package_frame("torch/utils/data/dataloader.py", "__iter__")});
  return below_loop(40, std::move(inner));
}

inline Stack in_save() {
  return below_loop(50, {package_frame("torch/serialization.py", "_save", "write_record"),
                         package_frame("torch/serialization.py", "save"), own_frame("keep", 25)});
}

inline Stack in_barrier() {
  return below_loop(51, {package_frame("torch/distributed/distributed_c10d.py", "barrier", "wait"),
                         package_frame("torch/distributed/c10d_logger.py", "wrapper")});
}

inline Stack in_import() {
  return {package_frame("torch/__init__.py", "<module>"),
          {"<frozen importlib._bootstrap>", "_find_and_load", 1360},
          own_frame("<module>", 3)};
}

}  // namespace gputape
