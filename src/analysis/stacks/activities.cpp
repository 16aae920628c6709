#include "analysis/stacks/activities.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace gputape::analysis {
namespace {

bool is_among(std::string_view word, std::string_view words) {
  for (size_t at = words.find(word); at != std::string_view::npos && !word.empty();
       at = words.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' '))
      return true;
  }
  return false;
}

// Both have spaces between their words.
struct Sign {
  Activity activity;
  std::string_view paths;      // that a library's file starts with; empty for any
  std::string_view functions;  // empty for any

  bool fits(const CodeFile& file, std::string_view function) const {
    if (!functions.empty() && !is_among(function, functions)) return false;
    const auto starts = split(paths, ' ');
    return paths.empty() || std::any_of(starts.begin(), starts.end(), [&](std::string_view start) {
             return file.path.starts_with(start);
           });
  }
};

using enum Activity;

// The first that fits counts.
constexpr std::array kActivitySigns{
    Sign{loader,
         "torch/utils/data/dataloader.py torch/utils/data/_utils/ torchdata/ "
         "keras/src/trainers/data_adapters/",
         ""},
    Sign{loader,
         "gputape/_marks.py tensorflow/python/data/ datasets/ webdataset/ streaming/ grain/ ffcv/ "
         "nvidia/dali/",
         "__iter__ __next__ get_next"},
    Sign{import, "importlib._bootstrap importlib/_bootstrap", ""},
    Sign{
        compile,
        "torch/_dynamo/convert_frame.py torch/_inductor/compile_fx.py torch/utils/cpp_extension.py "
        "triton/compiler/ jax/_src/compiler.py jax/_src/interpreters/mlir.py numba/core/compiler",
        ""},
    Sign{compile, "torch/_inductor/runtime/ triton/runtime/ jax/_src/ tensorflow/python/eager/",
         "precompile autotune_to_one_config _bench trace_to_jaxpr_dynamic trace_function"},
    Sign{save, "",
         "save_checkpoint _save_checkpoint save_pretrained save_file save_model save_weights"},
    Sign{save, "torch/ numpy/ orbax/ keras/ accelerate/ tensorflow/python/checkpoint/ joblib/",
         "save savez savez_compressed save_state dump"},
    Sign{
        load, "",
        "from_pretrained load_checkpoint load_from_checkpoint load_state_dict load_file load_model "
        "load_weights load_dataset hf_hub_download snapshot_download download_url_to_file"},
    Sign{load, "torch/ numpy/ orbax/ accelerate/ joblib/", "load restore load_state"},
    Sign{
        logger,
        "logging/ loguru/ structlog/ wandb/ mlflow/ comet_ml/ neptune/ aim/ clearml/logger.py "
        "tensorboard/ tensorboardX/ torch/utils/tensorboard/ lightning/pytorch/loggers/ "
        "lightning/fabric/loggers/ pytorch_lightning/loggers/ lightning_fabric/loggers/",
        "log _log log_metric log_metrics log_artifact log_image log_batch info debug warning error "
        "track report_scalar add_scalar add_scalars add_histogram add_image add_images add_figure "
        "add_video add_text flush init finish emit"},
    Sign{logger, "tqdm/", "refresh update write set_postfix set_description"},
    Sign{collective,
         "torch/distributed/distributed_c10d.py torch/distributed/rendezvous.py deepspeed/comm/ "
         "horovod/torch/mpi_ops.py jax/experimental/multihost_utils.py jax/_src/distributed.py",
         ""},
    Sign{serving, "pdb.py bdb.py code.py getpass.py", ""},
};

constexpr std::array kWaitSigns{
    Sign{gpu_wait, "torch/_tensor_str.py", ""},
    Sign{gpu_wait, "torch/ jax/ tensorflow/ cupy/",
         "__format__ __repr__ __array__ __float__ __bool__ __int__ _value _numpy _maybe_opt_step"},
    Sign{serving, "zmq/", ""},
    Sign{serving, "socket.py", "accept"},
    Sign{serving, "asyncio/runners.py", ""},
    Sign{blocked,
         "selectors.py socket.py ssl.py subprocess.py multiprocessing/connection.py "
         "multiprocessing/popen_ shutil.py",
         ""},
    Sign{blocked, "threading.py", "wait join _wait_for_tstate_lock acquire"},
};

// Each hands the host a value from the GPU.
constexpr std::string_view kGpuWaits = "item cpu block_until_ready device_get asnumpy";

constexpr std::string_view kBlockingCalls =
    "sleep read readinto readline recv recv_into write writelines flush fsync fdatasync close open "
    "acquire wait waitpid select poll connect getaddrinfo send sendall system stat listdir scandir "
    "rename unlink flock commit";

}  // namespace

std::optional<Activity> activity_in(const CodeFile& file, std::string_view function) {
  if (file.owner == CodeFile::Owner::user) return std::nullopt;
  for (const Sign& sign : kActivitySigns) {
    if (sign.fits(file, function)) return sign.activity;
  }
  return std::nullopt;
}

std::optional<Activity> wait_in(const CodeFile& file, std::string_view function,
                                std::string_view call, const CodeFile& caller) {
  const auto synchronizes = [](std::string_view name) {
    return is_among(name, kGpuWaits) || copies(name) || contains(ascii_lower(name), "synchronize");
  };
  const bool is_pythons = file.owner == CodeFile::Owner::python;
  if (!is_pythons && (synchronizes(call) || synchronizes(function))) return gpu_wait;
  const bool is_in_event_loop =
      caller.path == "asyncio/base_events.py" || caller.path == "socketserver.py";
  if (call == "input" || (is_pythons && file.path == "selectors.py" && is_in_event_loop))
    return serving;
  for (const Sign& sign : kWaitSigns) {
    if (file.owner != CodeFile::Owner::user && sign.fits(file, function)) return sign.activity;
  }
  if (call == "print") return logger;
  if (is_among(call, kBlockingCalls)) return blocked;
  return std::nullopt;
}

std::optional<Activity> purpose_of(std::string_view function) {
  const std::string name = ascii_lower(function);
  for (const std::string_view word : split(name, '_')) {
    if (is_among(word, "save checkpoint checkpoints ckpt")) return save;
    if (is_among(word, "log logs logger logging")) return logger;
  }
  return std::nullopt;
}

bool copies(std::string_view call) {
  return is_among(
      call,
      "numpy tolist to cuda copy_ nonzero masked_select unique float int bool tensor as_tensor");
}

bool only_computes(const CodeFile& file, std::string_view function, std::string_view call) {
  return only_computes(call) || is_comprehension(function) ||
         (file.owner == CodeFile::Owner::python && file.path.ends_with(".py")) ||
         (file.owner == CodeFile::Owner::package &&
          is_among(file.package(), "numpy scipy pandas sklearn PIL cv2"));
}

bool is_comprehension(std::string_view function) {
  return is_among(function, "<listcomp> <genexpr> <dictcomp> <setcomp>");
}

bool waits_for_thread(std::string_view call) {
  return call.starts_with("queue.") || call.starts_with("threading.") ||
         call.starts_with("concurrent.");
}

bool only_computes(std::string_view call) {
  return is_among(call,
                  "sum sorted sort range len list dict set join append extend loads dumps sqrt sin "
                  "cos pow random perf_counter monotonic time");
}

}  // namespace gputape::analysis
