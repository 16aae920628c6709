#include "importers/foreign_formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "importers/cells.hpp"
#include "importers/limits.hpp"
#include "importers/notes.hpp"

namespace gputape {
namespace {

constexpr std::string_view kHowToLog =
    "log with: nvidia-smi --query-gpu=timestamp,index,utilization.gpu,memory.used,power.draw "
    "--format=csv -l 1";

bool is_dmon_header(std::string_view line) {
  // Its columns vary, but are padded with spaces.
  return contains(line, "#") && contains(line, " gpu  ") && !contains(line, ",");
}

bool is_dcgmi_header(std::string_view line) {
  return contains(line, "#Entity") || contains(line, "# Entity");
}

bool is_status_table(std::string_view line) {
  return (line.starts_with('|') && contains(line, "NVIDIA-SMI")) || contains(line, "NVSMI LOG");
}

bool is_error_sentence(std::string_view line) {
  static constexpr auto kSigns = std::to_array<std::string_view>(
      {"failed", "error", "no devices", "unable to", "not found", "not a valid", "not recognized"});
  const std::string lower = ascii_lower(line);
  return std::any_of(kSigns.begin(), kSigns.end(),
                     [&](std::string_view sign) { return contains(lower, sign); });
}

bool is_csv_row(std::string_view line) {
  std::vector<std::string_view> cells;
  split_cells(line, contains(line, ";") ? ';' : ',', cells);
  return std::any_of(cells.begin(), cells.end(), [](std::string_view cell) {
    const std::optional<Quantity> quantity = parse_quantity(cell, false);
    return quantity && (quantity->unit.empty() || unit_named(quantity->unit));
  });
}

// A log may have tabs and colours, but few other control characters.
bool is_binary(std::span<const std::string_view> lines) {
  size_t bytes = 0;
  size_t controls = 0;
  for (const std::string_view line : lines) {
    bytes += line.size();
    controls += static_cast<size_t>(std::count_if(line.begin(), line.end(), [](char letter) {
      return static_cast<unsigned char>(letter) < ' ' && letter != '\t' && letter != '\x1B';
    }));
  }
  return controls * 25 > bytes;
}

}  // namespace

void refuse_if_packed(std::string_view first_bytes) {
  struct Packer {
    std::string_view magic, name, command;
  };
  static constexpr auto kPackers = std::to_array<Packer>({{"\x1F\x8B", "gzip", "zcat"},
                                                          {"\x28\xB5\x2F\xFD", "zstd", "zstdcat"},
                                                          {"\xFD\x37zXZ", "xz", "xzcat"},
                                                          {"BZh", "bzip2", "bzcat"}});
  for (const Packer& packer : kPackers) {
    if (!first_bytes.starts_with(packer.magic)) continue;
    throw LogError(fmt::format("is compressed with {}; use: {} LOG | gputape import - -o TAPE",
                               packer.name, packer.command));
  }
  if (first_bytes.starts_with("PK\x03\x04") || first_bytes.starts_with("\xD0\xCF\x11\xE0")) {
    throw LogError("is a workbook or a zip archive; save it as CSV, or unpack it");
  }
}

void refuse_headerless(std::span<const std::string_view> lines) {
  if (lines.empty()) throw LogError(fmt::format("is empty; {}", kHowToLog));
  if (is_binary(lines)) {
    throw LogError("is neither a tape nor a text log; give a .tape file or nvidia-smi's CSV");
  }
  const auto first = [&](auto matches) -> std::optional<std::string_view> {
    const auto found = std::find_if(lines.begin(), lines.end(), matches);
    return found == lines.end() ? std::nullopt : std::optional(*found);
  };
  const auto refuse = [](std::string_view what) {
    throw LogError(fmt::format("is {}, which gputape cannot import; {}", what, kHowToLog));
  };
  if (first(is_dcgmi_header)) refuse("the output of dcgmi dmon");
  if (first(is_dmon_header)) refuse("the output of nvidia-smi dmon or pmon");
  if (first(is_status_table)) refuse("nvidia-smi's display for people");
  if (const auto row = first(is_csv_row)) {
    throw LogError(fmt::format(
        "has rows such as {} but no header with nvidia-smi's field names; add a first line with "
        "the fields given to --query-gpu, such as \"timestamp, utilization.gpu, memory.used\", "
        "or log without noheader",
        excerpt(*row)));
  }
  if (const auto sentence = first(is_error_sentence)) {
    throw LogError("holds no readings, only an error: " + excerpt(*sentence, 300));
  }
  throw LogError(fmt::format("is not an nvidia-smi CSV log: it begins with {}; {}",
                             excerpt(lines.front()), kHowToLog));
}

}  // namespace gputape
